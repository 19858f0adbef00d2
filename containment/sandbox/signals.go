package sandbox

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// relayed are the signals that Run passes on to the command. SIGCONT has a
// way of its own, in stopLike.
var relayed = []os.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM,
	unix.SIGWINCH, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU,
}

// action is the kernel's struct sigaction. Its first word is the handler, and
// the zero value is the default action.
type action [8]uintptr

const sigIgnore = 1

// swapAction reads a signal's action and, unless next is nil, replaces it.
// os/signal cannot give a stop signal its default action back.
func swapAction(sig syscall.Signal, next *action) (previous action) {
	const sigsetSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
		uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&previous)), sigsetSize, 0, 0)
	return previous
}

// ignoredSignals lists what this process ignores.
func ignoredSignals() (ignored []syscall.Signal) {
	for _, sig := range append(slices.Clip(relayed), unix.SIGPIPE) {
		if sig := sig.(syscall.Signal); swapAction(sig, nil)[0] == sigIgnore {
			ignored = append(ignored, sig)
		}
	}
	return ignored
}

// withAction runs f while sig has another action.
func withAction(sig syscall.Signal, a action, f func()) {
	previous := swapAction(sig, &a)
	f()
	swapAction(sig, &previous)
}

const (
	twinWait = 30 * time.Millisecond // for the helper's own copy of a signal, which the kernel has already sent
	twinLife = time.Second           // for Run's copy, which has further to come
)

// relay delivers each signal to the command once. Run, the helper and the
// command share a process group, so a signal that the helper got too (Ctrl-C,
// say) went to the group, and the command has it already.
type relay struct {
	own  chan os.Signal
	seen map[syscall.Signal][]time.Time
}

func newRelay() *relay {
	r := &relay{own: make(chan os.Signal, 32), seen: map[syscall.Signal][]time.Time{}}
	signal.Notify(r.own, relayed...)
	return r
}

// forget drops the signals that came before there was a command to get them.
func (r *relay) forget() {
	for len(r.own) > 0 {
		<-r.own
	}
}

func (r *relay) note(sig os.Signal) {
	s := sig.(syscall.Signal)
	r.seen[s] = append(r.recent(s), time.Now())
}

func (r *relay) recent(sig syscall.Signal) []time.Time {
	return slices.DeleteFunc(r.seen[sig], func(t time.Time) bool { return time.Since(t) > twinLife })
}

// deliver passes on a signal that Run received.
func (r *relay) deliver(sig syscall.Signal, command int) {
	toGroup := r.takeTwin(sig)
	group, err := unix.Getpgid(command)
	switch {
	case err != nil:
	case !toGroup:
		_ = unix.Kill(command, sig)
	case group == command:
		// It has left our group for its own, which it would have led all along.
		_ = unix.Kill(-group, sig)
	}
}

func (r *relay) takeTwin(sig syscall.Signal) bool {
	for deadline := time.After(twinWait); ; {
		if r.seen[sig] = r.recent(sig); len(r.seen[sig]) > 0 {
			r.seen[sig] = r.seen[sig][1:]
			return true
		}
		select {
		case own := <-r.own:
			r.note(own)
		case <-deadline:
			if len(r.own) == 0 {
				return false
			}
			deadline = time.After(0)
		}
	}
}
