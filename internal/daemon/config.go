package daemon

import (
	"fmt"
	"time"

	"github.com/sirupsen/logrus"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/draft"
	"guardfs/internal/held/view"
	"guardfs/internal/rules/policy"
	"guardfs/internal/session/resume"
	"guardfs/internal/statepath"
	"guardfs/internal/workspace"
	"guardfs/mount"
)

// Config is what a daemon is started with. Its paths are real paths.
type Config struct {
	Workspace, Runtime api.Path
	// Mountpoint is empty for a private daemon, which mounts in Runtime.
	Mountpoint api.Path
	AllowOther bool
	// Plain is the policy for processes under no run.
	Plain policy.Packed
	// Idle is how long a private daemon outlives its last use.
	Idle time.Duration

	// draft, if set, is served in place of the real directory.
	draft *draft.Draft
	// countRun is told as each of its runs starts and ends.
	countRun func(delta int)
}

// Check reports what keeps a daemon from starting with c, and makes the
// runtime directory.
func (c Config) Check() error {
	a, mountpoint := c.address(), string(c.Mountpoint)
	switch {
	case mountpoint == "" || mountpoint == a.Workspace:
	case containment.Within(a.Workspace, mountpoint):
		return fmt.Errorf("the mountpoint %s is inside the directory %s. Choose one outside it, or none to mount in place", c.Mountpoint, c.Workspace)
	case containment.Within(mountpoint, a.Workspace):
		return fmt.Errorf("the directory %s is inside the mountpoint %s. Choose a mountpoint beside it, or none to mount in place", c.Workspace, c.Mountpoint)
	case containment.Within(mountpoint, a.Runtime):
		return fmt.Errorf("the mountpoint %s would cover the runtime directory %s. Choose another mountpoint", c.Mountpoint, c.Runtime)
	}
	if err := mount.Check(); err != nil {
		return err
	}
	return a.prepare()
}

func (c Config) address() Address {
	a := Address{Workspace: string(c.Workspace), Runtime: string(c.Runtime)}
	if c.draft != nil {
		a.Draft = c.draft.Name
	}
	return a
}

// open opens the directory or the draft. A draft keeps no history and no sessions.
func (c Config) open(logger *logrus.Entry) (ws *workspace.Workspace, err error) {
	dir, state := string(c.Workspace), statepath.Dir()
	if c.draft != nil {
		ws, err = workspace.OpenDraft(c.draft, dir, c.Plain.Unpack())
	} else {
		ws, err = workspace.Open(dir, c.Plain.Unpack())
	}
	if err != nil {
		return nil, err
	}
	ws.ReportActivity(newMemoryTrimmer(func() {
		ws.Trim()
		ws.SessionTable().Save()
	}))
	if ws.SpareState(state); c.draft != nil {
		return ws, nil
	}
	if state != "" {
		if store, err := resume.Open(state, dir); err == nil {
			ws.SessionTable().KeepIn(store)
		} else {
			logger.WithError(err).Warn("named sessions will not outlive this daemon")
		}
	}
	ws.UseState(state)
	if store, err := ws.Recorder().Store(); err == nil {
		store.Maintain()
	} else {
		logger.WithError(err).Warn("no history is kept")
	}
	return ws, nil
}

// views returns what the runs see of the workspace.
func (c Config) views(ws *workspace.Workspace, logger *logrus.Entry) *view.Views {
	views := view.New(ws)
	state := statepath.Dir()
	if c.draft != nil {
		state = c.draft.StateDir()
	}
	if state != "" {
		if err := views.Load(state); err != nil {
			logger.WithError(err).Warn("held changes are missing")
		}
	}
	views.Serve()
	return views
}
