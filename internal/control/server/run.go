package server

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control"
	"guardfs/internal/rules/policy"
)

// ackPatience is how long a refused request waits for its line to be written.
const ackPatience = 100 * time.Millisecond

// run keeps a run alive for as long as its connection is open.
func (s *Server) run(c *call) error {
	request, err := decode[control.RunRequest](c)
	if err != nil {
		return err
	}
	if !strings.EqualFold(c.r.Header.Get("Upgrade"), api.RunProtocol) {
		return api.Errorf(api.BadRequest, "a run keeps its connection. Send the header Upgrade: %s.", api.RunProtocol)
	}
	rules, err := checkPolicy(request.Policy)
	if err != nil {
		return err
	}
	if c.caller.Run == nil && !c.peer.SharesPIDs() {
		return api.Errorf(gate.SandboxDenied, "the workspace's daemon is in another pid namespace. "+
			"Start the run where the daemon is, or stop the daemon there with `guardfs unmount`.")
	}
	release, ok := s.host.Hold()
	if !ok {
		return ErrLeaving()
	}
	release = sync.OnceFunc(release)
	defer release()
	link := newRunLink()
	run, err := s.ws.StartRun(c.caller, request.Session, rules, link.explain)
	if err != nil {
		return err
	}
	s.runs.Add(1)
	defer s.runs.Done()
	conn, buffered, err := http.NewResponseController(c.w).Hijack()
	if err != nil {
		run.End()
		return err
	}
	c.done()
	link.relist, link.workspaces = run.Relist, request.Workspaces
	s.links.Store(run, link)
	defer s.links.Delete(run)
	link.serve(conn, buffered, api.RunStarted{Daemon: s.host.Info(), Session: run.Session().Name}, s.closing)
	news, held := s.ws.Git().TakeNews(run.Session()), s.views.Farewell(run)
	run.End()
	release()
	_ = conn.SetWriteDeadline(time.Now().Add(ackPatience))
	_ = json.NewEncoder(conn).Encode(api.RunMessage{Ended: true, News: news, Held: held})
	conn.Close()
	return nil
}

func (s *Server) reserveNumber(c *call) error {
	if c.caller.Confined() {
		return api.Errorf(gate.SandboxDenied, "this process is inside a run or another sandbox. Start guardfs run from outside it.")
	}
	least, err := decode[api.RunNumber](c)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, api.RunNumber{Number: s.ws.SessionTable().ReserveNumber(least.Number)})
}

// runLink carries messages to a run, and its replies back.
type runLink struct {
	outbox     chan api.RunMessage
	ended      chan struct{}
	relist     func(policy.Gate)
	workspaces []api.RunWorkspace

	mu      sync.Mutex
	lastID  uint64                           // guarded by mu
	waiting map[uint64]chan control.RunReply // guarded by mu
}

func newRunLink() *runLink {
	return &runLink{outbox: make(chan api.RunMessage, 64), ended: make(chan struct{}), waiting: map[uint64]chan control.RunReply{}}
}

// serve returns when the run closes its side or the server closes.
func (l *runLink) serve(conn net.Conn, buffered *bufio.ReadWriter, started api.RunStarted, closing <-chan struct{}) {
	_ = conn.SetDeadline(time.Time{})
	_, _ = buffered.WriteString("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: " + api.RunProtocol + "\r\n\r\n")
	_ = json.NewEncoder(buffered).Encode(started)
	if buffered.Flush() != nil {
		return
	}
	go l.readReplies(buffered)
	// A suspended run stops reading, so a write may wait for good.
	farewell := make(chan struct{})
	go func() {
		defer close(farewell)
		encoder := json.NewEncoder(conn)
		for {
			select {
			case message := <-l.outbox:
				_ = encoder.Encode(message)
			case <-closing:
				_ = encoder.Encode(api.RunMessage{Stopping: true})
				return
			case <-l.ended:
				return
			}
		}
	}()
	select {
	case <-l.ended:
	case <-closing:
	}
	_ = conn.SetWriteDeadline(time.Now().Add(ackPatience))
	<-farewell
}

func (l *runLink) readReplies(r io.Reader) {
	defer close(l.ended)
	lines := bufio.NewScanner(r)
	for lines.Buffer(nil, 2*maxBody); lines.Scan(); {
		var reply control.RunReply
		if json.Unmarshal(lines.Bytes(), &reply) != nil {
			continue
		}
		if l.settle(reply); reply.Policy == nil {
			continue
		}
		if p, err := checkPolicy(*reply.Policy); err == nil {
			l.relist(p.Gate)
		}
	}
}

func (l *runLink) settle(reply control.RunReply) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if replied, ok := l.waiting[reply.ID]; ok {
		replied <- reply
		delete(l.waiting, reply.ID)
	}
}

// ask sends a message, and waits for its reply.
func (l *runLink) ask(ctx context.Context, message api.RunMessage) (reply control.RunReply, ok bool) {
	replied := make(chan control.RunReply, 1)
	l.mu.Lock()
	l.lastID++
	message.ID = l.lastID
	l.waiting[message.ID] = replied
	l.mu.Unlock()
	defer l.settle(control.RunReply{ID: message.ID})

	select {
	case l.outbox <- message:
	default:
		return reply, false
	}
	select {
	case reply = <-replied:
		return reply, true
	case <-l.ended:
	case <-ctx.Done():
	}
	return reply, false
}

// explain asks the run to write line to the stderr of pid, and waits until it
// has, so that the line is there before the refused program carries on.
func (l *runLink) explain(pid int, line string) {
	ctx, cancel := context.WithTimeout(context.Background(), ackPatience)
	defer cancel()
	l.ask(ctx, api.RunMessage{PID: pid, Line: api.Path(line)})
}
