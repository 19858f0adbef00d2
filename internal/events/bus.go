package events

import (
	"sync"
	"sync/atomic"
	"time"

	"guardfs/internal/api"
	"guardfs/internal/session"
	"guardfs/internal/versions"
)

const (
	// listenerBacklog is how many events a listener may fall behind.
	listenerBacklog = 4096
	// keptRefusals is how many refusals `guardfs why` can show.
	keptRefusals = 100
)

// Bus carries one workspace's events. The zero value is ready.
type Bus struct {
	observations, writes, refusals, warnings atomic.Uint64
	listening                                atomic.Int32

	mu        sync.Mutex
	listeners map[*listener]struct{}
	refused   []api.Event
}

type listener struct {
	backlog chan api.Event
	missed  uint64 // since the backlog filled up; guarded by Bus.mu
}

func newEvent(kind api.EventKind, c session.Caller, path string) api.Event {
	return api.Event{
		Time: time.Now(), Kind: kind, Path: api.Path(path),
		Session: c.Session.Name, Program: api.Path(c.Author.Program), PID: c.PID,
	}
}

// Emit reports an observation or a change.
func (b *Bus) Emit(kind api.EventKind, c session.Caller, path string, token versions.Token) {
	if kind == api.Observed {
		b.observations.Add(1)
	} else {
		b.writes.Add(1)
	}
	if b.listening.Load() > 0 {
		event := newEvent(kind, c, path)
		event.Version = token.Text()
		b.mu.Lock()
		defer b.mu.Unlock()
		b.sendLocked(event)
	}
}

// EmitRefusal reports a refusal, or a warning of one.
func (b *Bus) EmitRefusal(kind api.EventKind, c session.Caller, e *api.Error) {
	event := newEvent(kind, c, string(e.Path))
	event.Code, event.Message = e.Code, e.Message
	if event.Kind == api.Warned {
		b.warnings.Add(1)
	} else {
		b.refusals.Add(1)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refused = append(b.refused[max(0, len(b.refused)-keptRefusals+1):], event)
	b.sendLocked(event)
}

func (b *Bus) sendLocked(event api.Event) {
	for l := range b.listeners {
		if l.missed > 0 || len(l.backlog) == cap(l.backlog) {
			l.missed++
		} else {
			l.backlog <- event
		}
	}
}

// forward passes a listener its events, and marks each gap where it is.
func (b *Bus) forward(l *listener, stream chan<- api.Event, stop <-chan struct{}) {
	for {
		var event api.Event
		b.mu.Lock()
		if len(l.backlog) == 0 && l.missed > 0 {
			l.backlog <- api.Event{Time: time.Now(), Kind: api.Dropped, Count: l.missed}
			l.missed = 0
		}
		b.mu.Unlock()
		select {
		case event = <-l.backlog:
		case <-stop:
			return
		}
		select {
		case stream <- event:
		case <-stop:
			return
		}
	}
}

// Counters returns the running totals.
func (b *Bus) Counters() api.Counters {
	return api.Counters{
		Observations: b.observations.Load(), Writes: b.writes.Load(),
		Refusals: b.refusals.Load(), Warnings: b.warnings.Load(),
	}
}

// Subscribe returns a stream of events. A listener that falls behind misses
// some, and is told how many.
func (b *Bus) Subscribe() (events <-chan api.Event, cancel func()) {
	l := &listener{backlog: make(chan api.Event, listenerBacklog)}
	stream, stop := make(chan api.Event, 64), make(chan struct{})
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.listeners == nil {
		b.listeners = map[*listener]struct{}{}
	}
	b.listeners[l] = struct{}{}
	b.listening.Add(1)
	go b.forward(l, stream, stop)
	return stream, sync.OnceFunc(func() {
		close(stop)
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.listeners, l)
		b.listening.Add(-1)
	})
}

// Refusals returns the latest refusals and warnings, oldest first.
func (b *Bus) Refusals() []api.Event {
	b.mu.Lock()
	defer b.mu.Unlock()
	return append([]api.Event{}, b.refused...)
}
