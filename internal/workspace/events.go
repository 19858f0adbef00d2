package workspace

import (
	"sync"
	"sync/atomic"
	"time"

	"guardfs/internal/report"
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
	listeners map[chan report.Event]uint64 // to the number that it has missed
	refused   []report.Event
}

func newEvent(kind report.EventKind, c Caller, path string) report.Event {
	return report.Event{
		Time: time.Now(), Kind: kind, Path: report.Path(path),
		Session: c.Session.Name, Program: report.Path(c.Author.Program), PID: c.PID,
	}
}

// emit reports an observation or a change.
func (es *events) emit(kind report.EventKind, c Caller, path string, token uint64) {
	if kind == report.Observed {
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

func (es *events) emitRefusal(event report.Event) {
	if event.Kind == report.Warned {
		es.warnings.Add(1)
	} else {
		es.refusals.Add(1)
	}
	es.mu.Lock()
	defer es.mu.Unlock()
	es.refused = append(es.refused[max(0, len(es.refused)-keptRefusals+1):], event)
	es.sendLocked(event)
}

func (es *events) sendLocked(event report.Event) {
	for listener, missed := range es.listeners {
		if cap(listener)-len(listener) < 2 {
			es.listeners[listener]++
			continue
		}
		if missed > 0 {
			listener <- report.Event{Time: event.Time, Kind: report.Dropped, Count: missed}
			es.listeners[listener] = 0
		}
		listener <- event
	}
}

func (es *events) counters() report.Counters {
	return report.Counters{
		Observations: es.observations.Load(), Writes: es.writes.Load(),
		Refusals: es.refusals.Load(), Warnings: es.warnings.Load(),
	}
}

// Subscribe returns a stream of events. A listener that falls behind misses
// some, and is told how many.
func (w *Workspace) Subscribe() (stream <-chan report.Event, cancel func()) {
	es, listener := &w.events, make(chan report.Event, listenerBacklog)
	es.mu.Lock()
	defer es.mu.Unlock()
	if es.listeners == nil {
		es.listeners = map[chan report.Event]uint64{}
	}
	es.listeners[listener] = 0
	es.listening.Add(1)
	return listener, sync.OnceFunc(func() {
		es.mu.Lock()
		defer es.mu.Unlock()
		delete(es.listeners, listener)
		es.listening.Add(-1)
	})
}

// Refusals returns the latest refusals and warnings, oldest first.
func (w *Workspace) Refusals() []report.Event {
	w.events.mu.Lock()
	defer w.events.mu.Unlock()
	return append([]report.Event{}, w.events.refused...)
}
