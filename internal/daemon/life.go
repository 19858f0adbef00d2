package daemon

import (
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/moby/sys/mountinfo"
	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/internal/control/server"
	"guardfs/internal/draft"
	"guardfs/internal/held/view"
	"guardfs/internal/rules/policy"
	"guardfs/internal/workspace"
	"guardfs/mount"
)

// phase is how far a daemon is in its life. It only ever advances.
type phase int

const (
	serving phase = iota
	// aside has given up the mountpoint and the socket's name to a successor.
	// Its live runs have both bound into their sandboxes, and carry on.
	aside
	exiting
)

// daemon serves the real directory, or within that one's process a draft of it.
// It implements server.Host.
type daemon struct {
	address Address
	info    api.Daemon
	socket  fs.FileInfo
	ws      *workspace.Workspace
	views   *view.Views
	mount   *mount.Server
	server  *server.Server
	log     *logrus.Entry
	idle    time.Duration
	timer   *time.Timer
	done    chan struct{}

	plain  policy.Packed
	roster draft.Roster
	// countRun is set in a draft's.
	countRun func(delta int)
	// forced is set once the user has given up the drafts.
	forced atomic.Bool

	// leaving is held while the daemon changes phase, outside the runtime lock.
	leaving sync.Mutex

	mu       sync.Mutex
	phase    phase     // guarded by mu
	runs     int       // guarded by mu; live runs, and commands that hold the daemon
	lastUsed time.Time // guarded by mu
	// While it has a draft in memory, a daemon leaves only by force or by a signal.
	draftRuns int                  // guarded by mu
	drafts    map[draft.Name]*held // guarded by mu
	sites     []*daemon            // guarded by mu; those that serve its drafts
	unmounted bool                 // guarded by mu
}

func (d *daemon) Info() api.Daemon            { return d.info }
func (d *daemon) Requests() map[string]uint64 { return d.mount.Requests() }

func (d *daemon) Standing() server.Standing {
	displaced := d.ws.Displaced()
	if displaced {
		d.stepAside("the directory was moved or deleted")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch d.usedLocked(); {
	case d.phase != serving:
		return server.Leaving
	case displaced || d.unmounted:
		return server.Stranded
	}
	return server.Current
}

func (d *daemon) Hold() (release func(), ok bool) {
	if d.countRun == nil {
		return d.release, d.hold()
	}
	release = func() {
		d.release()
		d.countRun(-1)
	}
	if d.countRun(1); !d.hold() {
		d.countRun(-1)
		return nil, false
	}
	return release, true
}

func (d *daemon) hold() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.phase == exiting {
		return false
	}
	d.runs++
	d.usedLocked()
	return true
}

// inMemoryLocked returns the drafts that would end with the daemon.
func (d *daemon) inMemoryLocked() []draft.Name {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.drafts)), func(name draft.Name) bool { return !d.drafts[name].inMemory })
}

func (d *daemon) keptByDraftsLocked() bool { return d.draftRuns > 0 || len(d.inMemoryLocked()) > 0 }

func (d *daemon) release() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.runs--
	d.usedLocked()
	if d.phase == aside && d.runs == 0 {
		go d.end("its last run ended", func() bool { return d.runs == 0 })
	}
}

func (d *daemon) Stop(how api.StopRequest) (result api.Stopped) {
	d.end("asked to stop", func() bool {
		result = api.Stopped{Runs: d.runs + d.draftRuns, Drafts: api.Convert[api.DraftName](d.inMemoryLocked())}
		result.Stopped = (!how.IfIdle || result.Runs == 0 && d.info.Private) && (how.Force || len(result.Drafts) == 0)
		d.forced.Store(result.Stopped)
		return result.Stopped
	})
	if result.Stopped {
		d.ws.Recorder().Flush()
	}
	return result
}

// unused reports whether the mount is for runs alone, and has none.
func (d *daemon) unused() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.info.Private && d.runs == 0
}

// usedLocked starts the idle time again.
func (d *daemon) usedLocked() {
	d.lastUsed = time.Now()
	if d.info.Private && d.info.Draft == "" && d.runs == 0 {
		d.timer.Reset(d.idle)
	} else {
		d.timer.Stop()
	}
}

func (d *daemon) expire() {
	d.end("idle", func() bool { return d.runs == 0 && !d.keptByDraftsLocked() && time.Since(d.lastUsed) >= d.idle })
}

func (d *daemon) checkMounts() {
	d.mu.Lock()
	all := append(slices.Clone(d.sites), d)
	d.mu.Unlock()
	for _, site := range all {
		site.checkMount()
	}
}

// checkMount notices an unmount from outside. The kernel does not report one
// while any other mount namespace has a copy of the mount.
func (d *daemon) checkMount() {
	// A table that changes while it is read can lack a line, so look twice.
	if len(d.ownMounts()) == 0 && len(d.ownMounts()) == 0 { //nolint:staticcheck // The calls differ in time.
		d.mu.Lock()
		d.unmounted = true
		d.mu.Unlock()
		d.stepAside("unmounted from outside")
	}
}

func (d *daemon) ownMounts() []*mountinfo.Info {
	return slices.DeleteFunc(guardfsMounts(), func(m *mountinfo.Info) bool { return device(m) != d.info.Device })
}

func always() bool { return true }

// end lets the daemon exit, if wantedLocked says so.
func (d *daemon) end(reason string, wantedLocked func() bool) {
	d.advance(reason, func() phase {
		if wantedLocked() {
			return exiting
		}
		return serving
	})
}

func (d *daemon) stepAside(reason string) {
	d.advance(reason, func() phase {
		switch {
		case d.keptByDraftsLocked():
			return serving
		case d.runs == 0:
			return exiting
		}
		return aside
	})
}

// advance moves on to the phase that nextLocked picks. The runtime lock is
// taken first, so that a run turned away from now on waits for the clean-up.
func (d *daemon) advance(reason string, nextLocked func() phase) {
	d.leaving.Lock()
	defer d.leaving.Unlock()
	d.mu.Lock()
	before := d.phase
	d.mu.Unlock()
	unlock := func() {}
	if before == serving {
		// Without the lock, as when the runtime directory is gone, it must still leave.
		if release, err := d.address.lock(); err == nil {
			unlock = release
		}
	}
	d.mu.Lock()
	d.phase = max(before, nextLocked())
	after, runs := d.phase, d.runs
	d.mu.Unlock()
	if after != before {
		d.log.WithFields(logrus.Fields{"reason": reason, "runs": runs, "exiting": after == exiting}).Info("leaving")
		if before == serving {
			d.withdrawLocked()
		}
	}
	// Once done is closed, the process may exit at any moment.
	unlock()
	if after != before && after == exiting {
		close(d.done)
	}
}

// withdrawLocked removes the socket's name and the mount, and nothing of a
// successor's. It needs the runtime lock.
func (d *daemon) withdrawLocked() {
	if now, err := os.Lstat(d.address.Socket()); err == nil && d.socket != nil && os.SameFile(now, d.socket) {
		os.Remove(d.address.Socket())
	}
	// The mountpoint moves with its parent, so its name comes from the table.
	for _, m := range d.ownMounts() {
		if err := mount.Unmount(d.address.Workspace, m.Mountpoint); err != nil {
			d.log.WithError(err).Error("cannot unmount")
		}
	}
	if d.info.Private {
		_ = unix.Rmdir(string(d.info.Mountpoint))
	}
}
