package daemon

import (
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"time"

	"github.com/sirupsen/logrus"

	"guardfs/internal/api"
	"guardfs/internal/control/server"
	"guardfs/internal/draft"
	"guardfs/mount"
)

// ErrRunning means that the workspace already has a daemon.
var ErrRunning = errors.New("the workspace already has a daemon")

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
	d := &daemon{address: a, idle: config.Idle, log: logger, done: make(chan struct{}), info: api.Daemon{
		PID:        os.Getpid(),
		Socket:     api.Path(a.Socket()),
		Workspace:  config.Workspace,
		Draft:      api.DraftName(a.Draft),
		Mountpoint: config.Mountpoint,
		Private:    config.Mountpoint == "",
		Started:    time.Now(),
	}}
	d.countRun = config.countRun
	d.plain, d.roster, d.drafts = config.Plain, Roster(a.Workspace), map[draft.Name]*held{}
	if d.ws, err = config.open(logger); err != nil {
		return nil, err
	}
	d.views = config.views(d.ws, logger)
	d.server = server.New(d.views, d, log.Default())
	listener, err := d.publishLocked(mount.Options{AllowOther: config.AllowOther, Draft: string(a.Draft), Offer: d.server.Offer, Unused: d.unused})
	if err != nil {
		d.withdrawLocked()
		if a.Draft != "" { // the process goes on
			d.closeDraft()
		}
		return nil, err
	}
	d.timer = time.AfterFunc(time.Hour, d.expire)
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
			return d.phase == serving && !d.keptByDraftsLocked()
		})
	}()
	logger.WithField("mountpoint", string(d.info.Mountpoint)).Info("mounted")
	return d, nil
}

// closeDraft releases a draft's workspace, once the kernel has let go of any mount.
func (d *daemon) closeDraft() {
	if d.mount == nil {
		d.closeWorkspace()
	} else {
		go d.mount.Close(d.closeWorkspace)
	}
}

func (d *daemon) closeWorkspace() {
	d.views.Close()
	d.ws.Close()
}

// publishLocked makes the mount, then the socket. It needs the runtime lock.
func (d *daemon) publishLocked(options mount.Options) (listener *net.UnixListener, err error) {
	if d.info.Private {
		d.info.Mountpoint = api.Path(d.address.file(mountSuffix))
		if err := os.MkdirAll(string(d.info.Mountpoint), 0o700); err != nil {
			return nil, fmt.Errorf("cannot make %s: %w. Make room in the runtime directory", d.info.Mountpoint, api.Cause(err))
		}
	}
	if d.mount, err = mount.Mount(d.views, string(d.info.Mountpoint), options); err != nil {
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
