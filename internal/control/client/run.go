package client

import (
	"encoding/json"
	"errors"
	"os"
	"time"

	"guardfs/internal/api"
	"guardfs/internal/control"
	"guardfs/internal/rules/policy"
)

// Run is the caller's side of a run. The calling process and its descendants
// belong to the session until End.
type Run struct {
	Daemon  api.Daemon
	Session string

	exchange
	closed chan struct{}
}

// RunEvents is what a daemon may ask of a run, or tell it.
type RunEvents struct {
	// Explain writes a refusal's line to the stderr of a process.
	Explain func(pid int, line string)
	// Sign signs a commit or a tag.
	Sign func(api.SignOrder) (api.Signed, error)
	// Tell gives the user a line as the run ends.
	Tell func(line string)
	// Held names what is held for it then, if anything is.
	Held func([]api.Path)
	// Lost is called if the daemon goes first: stopped on purpose, or dead.
	Lost func(stopped bool)
}

// StartRun joins the named session, or a new one if session is "".
func (c Client) StartRun(session string, p policy.Policy, events RunEvents) (*Run, error) {
	return c.Join(control.RunRequest{Session: session, Policy: policy.Pack(p)}, events)
}

// ReserveNumber sets aside the first number for a session that is free, from least on.
func (c Client) ReserveNumber(least int) (int, error) {
	reserved, err := finish[api.RunNumber](post(c, control.NumbersPath, api.RunNumber{Number: least}))
	return reserved.Number, err
}

// Join is StartRun with all of a request's fields.
func (c Client) Join(request control.RunRequest, events RunEvents) (*Run, error) {
	x, err := post(c, control.RunsPath, request)
	if err != nil {
		return nil, err
	}
	started, err := read[api.RunStarted](x)
	if err != nil {
		x.conn.Close()
		return nil, err
	}
	_ = x.conn.SetDeadline(time.Time{})
	run := &Run{Daemon: started.Daemon, Session: started.Session, exchange: x, closed: make(chan struct{})}
	go run.listen(events)
	return run, nil
}

func (r *Run) listen(events RunEvents) {
	defer close(r.closed)
	for {
		var message api.RunMessage
		err := r.body.Decode(&message)
		for _, line := range message.News {
			if events.Tell != nil {
				events.Tell(line)
			}
		}
		if len(message.Held) > 0 && events.Held != nil {
			events.Held(message.Held)
		}
		if err != nil || message.Stopping || message.Ended {
			if events.Lost != nil && !message.Ended && !errors.Is(err, os.ErrDeadlineExceeded) {
				events.Lost(message.Stopping)
			}
			return
		}
		go func() { _ = json.NewEncoder(r.conn).Encode(events.answer(message)) }()
	}
}

func (events RunEvents) answer(message api.RunMessage) control.RunReply {
	reply := control.RunReply{ID: message.ID}
	switch {
	case message.Sign == nil && events.Explain != nil:
		events.Explain(message.PID, string(message.Line))
	case message.Sign != nil && events.Sign != nil:
		if signed, err := events.Sign(*message.Sign); err != nil {
			reply.Unsigned = err.Error()
		} else {
			reply.Signed = &signed
		}
	}
	return reply
}

// Relist gives the run the gate's lists of another policy. A lost daemon is reported by RunEvents.
func (r *Run) Relist(p policy.Policy) {
	packed := policy.Pack(p)
	_ = json.NewEncoder(r.conn).Encode(control.RunReply{Policy: &packed})
}

// End returns once the daemon has let go of the run, so that the next command
// does not find it live.
func (r *Run) End() {
	_ = r.conn.CloseWrite()
	_ = r.conn.SetReadDeadline(time.Now().Add(time.Second))
	<-r.closed
	r.conn.Close()
}
