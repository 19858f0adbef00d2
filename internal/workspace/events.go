package workspace

import (
	"sync"
	"sync/atomic"
	"time"

	"guardfs/internal/api"
)

const (
	// listenerBacklog is how many events a listener may fall behind.
	listenerBacklog = 4096
	// keptRefusals is how many refusals `guardfs why` can show.
	keptRefusals = 100
)

// events counts what happens and passes it to listeners.
type events struct {
	observations, writes, refusals, warnings atomic.Uint64
	listening                                atomic.Int32

	mu        sync.Mutex
	listeners map[*listener]struct{}
	refused   []api.Event
}

type listener struct {
	backlog chan api.Event
	missed  uint64 // since the backlog filled up; guarded by events.mu
}

func newEvent(kind api.EventKind, c Caller, path string) api.Event {
	return api.Event{
		Time: time.Now(), Kind: kind, Path: api.Path(path),
		Session: c.Session.Name, Program: api.Path(c.Author.Program), PID: c.PID,
	}
}

// emit reports an observation or a change.
func (es *events) emit(kind api.EventKind, c Caller, path string, token uint64) {
	if kind == api.Observed {
		es.observations.Add(1)
	} else {
		es.writes.Add(1)
	}
	if es.listening.Load() > 0 {
		event := newEvent(kind, c, path)
		event.Version = tokenText(token)
		es.mu.Lock()
		defer es.mu.Unlock()
		es.sendLocked(event)
	}
}

func (es *events) emitRefusal(event api.Event) {
	if event.Kind == api.Warned {
		es.warnings.Add(1)
	} else {
		es.refusals.Add(1)
	}
	es.mu.Lock()
	defer es.mu.Unlock()
	es.refused = append(es.refused[max(0, len(es.refused)-keptRefusals+1):], event)
	es.sendLocked(event)
}

func (es *events) sendLocked(event api.Event) {
	for l := range es.listeners {
		if l.missed > 0 || len(l.backlog) == cap(l.backlog) {
			l.missed++
		} else {
			l.backlog <- event
		}
	}
}

// forward passes a listener its events, and marks each gap where it is.
func (es *events) forward(l *listener, stream chan<- api.Event, stop <-chan struct{}) {
	for {
		var event api.Event
		es.mu.Lock()
		if len(l.backlog) == 0 && l.missed > 0 {
			l.backlog <- api.Event{Time: time.Now(), Kind: api.Dropped, Count: l.missed}
			l.missed = 0
		}
		es.mu.Unlock()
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

func (es *events) counters() api.Counters {
	return api.Counters{
		Observations: es.observations.Load(), Writes: es.writes.Load(),
		Refusals: es.refusals.Load(), Warnings: es.warnings.Load(),
	}
}

// Subscribe returns a stream of events. A listener that falls behind misses
// some, and is told how many.
func (w *Workspace) Subscribe() (events <-chan api.Event, cancel func()) {
	es, l := &w.events, &listener{backlog: make(chan api.Event, listenerBacklog)}
	stream, stop := make(chan api.Event, 64), make(chan struct{})
	es.mu.Lock()
	defer es.mu.Unlock()
	if es.listeners == nil {
		es.listeners = map[*listener]struct{}{}
	}
	es.listeners[l] = struct{}{}
	es.listening.Add(1)
	go es.forward(l, stream, stop)
	return stream, sync.OnceFunc(func() {
		close(stop)
		es.mu.Lock()
		defer es.mu.Unlock()
		delete(es.listeners, l)
		es.listening.Add(-1)
	})
}

// Refusals returns the latest refusals and warnings, oldest first.
func (w *Workspace) Refusals() []api.Event {
	w.events.mu.Lock()
	defer w.events.mu.Unlock()
	return append([]api.Event{}, w.events.refused...)
}
