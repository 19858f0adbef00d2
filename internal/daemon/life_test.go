package daemon

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	"guardfs/internal/api"

	"github.com/sirupsen/logrus"
)

// unmounted returns a daemon that has a socket but no mount.
func unmounted(t *testing.T, private bool, idle time.Duration) *daemon {
	logger := logrus.New()
	logger.SetOutput(io.Discard)
	d := &daemon{
		address: Address{Workspace: "/some/workspace", Runtime: tree(t)},
		info:    api.Daemon{Private: private},
		log:     logrus.NewEntry(logger),
		idle:    idle,
		done:    make(chan struct{}),
	}
	d.timer = time.AfterFunc(time.Hour, d.expire)
	listen(t, d.address)
	d.socket = must(os.Lstat(d.address.Socket()))
	return d
}

func listen(t *testing.T, a Address) {
	listener := must(net.Listen("unix", a.Socket()))
	t.Cleanup(func() { _ = listener.Close() })
}

func (d *daemon) exitsWithin(wait time.Duration) bool {
	select {
	case <-d.done:
		return true
	case <-time.After(wait):
		return false
	}
}

func TestIdleExitWaitsForTheLastRun(t *testing.T) {
	d := unmounted(t, true, time.Millisecond)
	release, _ := d.Hold()
	// The timer may fire just as a run starts.
	time.Sleep(2 * d.idle)
	if d.expire(); d.exitsWithin(20*time.Millisecond) || d.Stop(api.StopRequest{IfIdle: true}).Stopped {
		t.Fatal("the daemon left a live run")
	}
	if release(); !d.exitsWithin(10 * time.Second) {
		t.Fatal("the idle daemon stayed")
	}
	if _, ok := d.Hold(); ok {
		t.Error("a daemon that is exiting took a run")
	}
	if left := must(os.ReadDir(d.address.Runtime)); len(left) != 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestAPlainMountIsNeverIdle(t *testing.T) {
	d := unmounted(t, false, time.Millisecond)
	release, _ := d.Hold()
	if release(); d.exitsWithin(50*time.Millisecond) || d.Stop(api.StopRequest{IfIdle: true}).Stopped {
		t.Error("the daemon left its mount")
	}
}

func TestSteppingAsideKeepsRunsAndSparesTheSuccessor(t *testing.T) {
	d := unmounted(t, true, time.Hour)
	release, _ := d.Hold()
	if d.stepAside("test"); d.exitsWithin(20*time.Millisecond) || exists(d.address.Socket()) {
		t.Fatal("the daemon left its run, or kept its socket")
	}
	listen(t, d.address)
	if release(); !d.exitsWithin(10 * time.Second) {
		t.Error("the daemon outlived its last run")
	}
	if !d.address.Client().Listening() {
		t.Error("the successor's socket was removed")
	}
}
