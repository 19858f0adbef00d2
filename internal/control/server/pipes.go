package server

import (
	"net"
	"sync"

	"golang.org/x/sys/unix"

	"guardfs/internal/control"
	"guardfs/internal/workspace"
)

// Offer serves the pipes that a process has named to the mount. Only a run's may,
// since a mount can be shown to others who have not been given the socket.
func (s *Server) Offer(c workspace.Caller, offer []byte) error {
	if c.Run == nil {
		return unix.ENOTTY
	}
	conn, err := control.AcceptPipes(c.PID, offer)
	if err != nil {
		return err
	}
	select {
	case s.offers.conns <- conn:
		return nil
	case <-s.offers.closed:
		conn.Close()
		return unix.ENOTCONN
	}
}

// offers is the net.Listener of those pipes.
type offers struct {
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

func newOffers() *offers {
	closed := make(chan struct{})
	return &offers{make(chan net.Conn), closed, sync.OnceFunc(func() { close(closed) })}
}

func (o *offers) Accept() (net.Conn, error) {
	select {
	case conn := <-o.conns:
		return conn, nil
	case <-o.closed:
		return nil, net.ErrClosed
	}
}

func (o *offers) Close() error {
	o.close()
	return nil
}

func (*offers) Addr() net.Addr { return &net.UnixAddr{} }
