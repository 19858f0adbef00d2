package daemon

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"

	"guardfs/containment"

	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"
)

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
	defer d.ws.SessionTable().Save()
	defer d.ws.Recorder().Flush()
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
	// Narrowed now, so that no later search leads through the daemon's own mount.
	path := containment.SearchPath(os.Getenv("PATH"), string(config.Workspace), string(config.Mountpoint))
	return errors.Join(os.Setenv("PATH", strings.Join(path, ":")), os.Chdir("/"))
}
