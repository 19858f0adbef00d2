package daemon

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/control"
	"guardfs/internal/draft"
	"guardfs/internal/report"
	"guardfs/internal/resume"
	"guardfs/internal/statepath"
	"guardfs/internal/workspace"
	"guardfs/mount"
)

// ErrRunning means that the workspace already has a daemon.
var ErrRunning = errors.New("the workspace already has a daemon")

// Config is what a daemon is started with. Its paths are real paths.
type Config struct {
	Workspace, Runtime report.Path
	// Mountpoint is empty for a private daemon, which mounts in Runtime.
	Mountpoint report.Path
	AllowOther bool
	// Plain is the policy for processes under no run.
	Plain control.Policy
	// Idle is how long a private daemon outlives its last use.
	Idle time.Duration

	// draft, if set, is served in place of the real directory.
	draft *draft.Draft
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

// open opens the directory or the draft. A draft keeps nothing on the disk.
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
	if ws.SpareState(state); c.draft != nil {
		return ws, nil
	}
	if state != "" {
		if store, err := resume.Open(state, dir); err == nil {
			ws.Resume(store)
		} else {
			logger.WithError(err).Warn("named sessions will not outlive this daemon")
		}
	}
	ws.KeepHistory(state)
	ws.StageIn(state)
	return ws, nil
}

// Serve turns this process into the daemon. It calls ready once the mount is
// usable, and logs to console too unless that is nil. When it returns, the
// process must exit: that is what ends requests that are still under way.
func Serve(config Config, console io.Writer, ready func()) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGTERM, unix.SIGINT)
	if !signal.Ignored(unix.SIGHUP) { // as under nohup
		signal.Notify(signals, unix.SIGHUP)
	}
	signal.Ignore(unix.SIGPIPE)
	if err := settle(config); err != nil {
		return err
	}
	logger := newLogger(console).WithFields(logrus.Fields{"pid": os.Getpid(), "workspace": string(config.Workspace)})
	config.address().repairDrafts()
	d, err := start(config, logger)
	if err != nil {
		return err
	}
	defer d.ws.SaveSessions()
	defer d.server.Close()
	defer d.abandonDrafts()
	if err := watchMounts(d.checkMounts); err != nil {
		d.end(err.Error(), always)
		return err
	}
	ready()
	select {
	case received := <-signals:
		d.end("signal: "+received.String(), always)
	case <-d.done:
	}
	return nil
}

// settle drops what the process inherited from whoever started it.
func settle(config Config) error {
	// The kernel has already applied each caller's umask.
	unix.Umask(0)
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil {
		limit.Cur = limit.Max
		_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)
	}
	// fusermount3 must not come from a directory that a session can write to.
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		resolved, err := filepath.EvalSymlinks(dir)
		return err != nil || !filepath.IsAbs(dir) || slices.ContainsFunc([]report.Path{config.Workspace, config.Mountpoint}, func(root report.Path) bool {
			return root != "" && (containment.Within(string(root), dir) || containment.Within(string(root), resolved))
		})
	})
	return errors.Join(os.Setenv("PATH", strings.Join(path, ":")), os.Chdir("/"))
}

// newLogger sets up logrus's standard logger, which the other packages use, and
// sends go-fuse's messages and a crash's trace to the same file.
func newLogger(console io.Writer) *logrus.Logger {
	var outputs []io.Writer
	// A home that cannot be written is no reason to leave a command unguarded.
	if file, err := openLog(statepath.Log()); err == nil {
		outputs = append(outputs, file)
		_ = debug.SetCrashOutput(file.File, debug.CrashOptions{})
	}
	if console != nil {
		outputs = append(outputs, console)
	}
	logger := logrus.StandardLogger()
	logger.SetOutput(io.MultiWriter(outputs...))
	log.SetFlags(0)
	log.SetOutput(logger.WriterLevel(logrus.WarnLevel))
	return logger
}

// start mounts the workspace and serves it, unless another daemon has.
func start(config Config, logger *logrus.Entry) (*daemon, error) {
	a := config.address()
	unlock, err := a.lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	if a.Client().Listening() {
		return nil, ErrRunning
	}
	if err := a.repairLocked(); err != nil {
		return nil, err
	}
	if err := a.vacateLocked(); err != nil {
		return nil, err
	}
	d := &daemon{address: a, idle: config.Idle, log: logger, done: make(chan struct{}), info: control.Info{
		PID:        os.Getpid(),
		Socket:     report.Path(a.Socket()),
		Workspace:  config.Workspace,
		Draft:      a.Draft,
		Mountpoint: config.Mountpoint,
		Private:    config.Mountpoint == "",
		Started:    time.Now(),
	}}
	d.plain, d.roster, d.drafts = config.Plain, Roster(a.Workspace), map[draft.Name]*held{}
	if d.ws, err = config.open(logger); err != nil {
		return nil, err
	}
	listener, err := d.publishLocked(mount.Options{AllowOther: config.AllowOther, Draft: string(a.Draft)})
	if err != nil {
		d.withdrawLocked()
		if a.Draft != "" { // the process goes on
			d.closeDraft()
		}
		return nil, err
	}
	d.timer = time.AfterFunc(time.Hour, d.expire)
	d.server = control.NewServer(d.ws, d, log.Default())
	d.mu.Lock()
	defer d.mu.Unlock()
	d.usedLocked()
	go func() {
		if err := d.server.Serve(listener); err != nil {
			d.end("the socket failed: "+err.Error(), always)
		}
	}()
	go func() {
		d.mount.Wait()
		// After stepping aside this is just the last sandbox going; its run ends next.
		d.end("the kernel closed the mount", func() bool {
			d.unmounted = true
			return d.phase == serving && len(d.drafts) == 0
		})
	}()
	logger.WithField("mountpoint", string(d.info.Mountpoint)).Info("mounted")
	return d, nil
}

// closeDraft releases a draft's workspace, once the kernel has let go of any mount.
func (d *daemon) closeDraft() {
	if d.mount == nil {
		d.ws.Close()
	} else {
		go d.mount.Close(d.ws.Close)
	}
}

// vacateLocked deals with live mounts whose daemon has no socket here.
func (a Address) vacateLocked() error {
	for _, mountpoint := range a.Mountpoints() {
		switch mountpoint {
		case a.file(mountSuffix):
			// Its socket was deleted. That daemon exits once its runs have ended.
			if err := mount.Unmount(mountpoint); err != nil {
				return err
			}
		case a.Workspace:
			return fmt.Errorf("%s is mounted by a daemon whose socket is not in %s. Use the same user and XDG_RUNTIME_DIR as it does, or run: guardfs unmount %[1]s",
				report.Path(mountpoint), report.Path(a.Runtime))
		}
	}
	return nil
}

// publishLocked makes the mount, then the socket. It needs the runtime lock.
func (d *daemon) publishLocked(options mount.Options) (listener *net.UnixListener, err error) {
	if d.info.Private {
		d.info.Mountpoint = report.Path(d.address.file(mountSuffix))
		if err := os.MkdirAll(string(d.info.Mountpoint), 0o700); err != nil {
			return nil, fmt.Errorf("cannot make %s: %w. Make room in the runtime directory", d.info.Mountpoint, report.Cause(err))
		}
	}
	if d.mount, err = mount.Mount(d.ws, string(d.info.Mountpoint), options); err != nil {
		return nil, err
	}
	m := mountOver(string(d.info.Mountpoint))
	if m == nil || m.Source != d.address.Workspace {
		return nil, fmt.Errorf("the mount at %s vanished as it was made. Retry", d.info.Mountpoint)
	}
	d.info.Device = device(m)
	listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: d.address.Socket(), Net: "unix"})
	if err == nil {
		// By the time that it closes, the name may be a successor's.
		listener.SetUnlinkOnClose(false)
		err = os.Chmod(d.address.Socket(), 0o600)
	}
	if err == nil {
		d.socket, err = os.Lstat(d.address.Socket())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w. Set XDG_RUNTIME_DIR to a directory on a local file system", d.info.Socket, errors.Unwrap(err))
	}
	return listener, nil
}
