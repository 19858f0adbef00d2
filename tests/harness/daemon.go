package harness

import (
	"encoding/json"
	"strings"

	"guardfs/internal/api"
)

// Status is the documented part of `guardfs status --json`.
type Status struct {
	PID      int           `json:"pid"`
	Socket   string        `json:"socket"`
	Sessions []api.Session `json:"sessions"`
	Counters api.Counters  `json:"counters"`
}

// Status asks the workspace's daemon, which must be running.
func (w *World) Status() Status {
	w.Helper()
	return Decode[Status](w.manage("status", "--json", "-C", w.Workspace))
}

// Mount makes a plain mount with these flags on a new directory, and returns it.
func (w *World) Mount(flags ...string) string {
	w.Helper()
	mountpoint := w.Mkdir(w.Dir + "/mnt")
	w.manage(append([]string{"mount", w.Workspace, mountpoint}, flags...)...).OK()
	return mountpoint
}

// MountInPlace makes a plain mount over the workspace, and returns its path.
func (w *World) MountInPlace(flags ...string) string {
	w.Helper()
	w.manage(append([]string{"mount", w.Workspace}, flags...)...).OK()
	return w.Workspace
}

// manage runs guardfs away from the workspace, which may be a dead mount.
func (w *World) manage(args ...string) Result {
	w.Helper()
	cmd := w.Command("guardfs", args...)
	cmd.Dir = w.Dir
	return w.Start(cmd).Wait()
}

// Events is a subscription to the daemon's events.
type Events struct{ *Process }

// Events subscribes with curl. The daemon must be running.
func (w *World) Events() Events {
	w.Helper()
	curl := w.Start(w.Command("curl", "-sSNv", "--unix-socket", w.Status().Socket, "http://guardfs/v1/events"))
	w.Eventually("the event stream to open", func() bool { return strings.Contains(curl.stderr.String(), "< HTTP/1.1 200") })
	return Events{curl}
}

// Until waits for an event of this kind and path, and returns the events up to
// and including it that no earlier call returned.
func (e Events) Until(kind api.EventKind, path api.Path) (events []api.Event) {
	e.w.Helper()
	for {
		var line string
		if !poll(e.w.Patience, func() (found bool) { line, found = e.stdout.cut("\n"); return found }) {
			e.w.Fatalf("no %s event for %s among %d, which end %+v", kind, path, len(events), events[max(0, len(events)-10):])
		}
		var event api.Event
		e.w.Must(json.Unmarshal([]byte(line), &event))
		events = append(events, event)
		if event.Kind == kind && event.Path == path {
			return events
		}
	}
}
