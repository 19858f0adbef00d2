package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// supervisor is Run's side: it starts the helper and stands in for the command
// towards the shell.
type supervisor struct {
	signals chan os.Signal
	ignored []syscall.Signal
	caught  bool
	asked   <-chan syscall.Signal // the Spec's
	lock    *os.File              // for the helper to hold too, if any
}

func newSupervisor() *supervisor {
	return &supervisor{signals: make(chan os.Signal, 32), ignored: ignoredSignals()}
}

func (s *supervisor) close() {
	// Stopping waits for the runtime once a signal, which nobody need wait for.
	go signal.Stop(s.signals)
}

// run starts a helper, in namespaces if attr asks for them, and gives it the plan.
func (s *supervisor) run(attr *syscall.SysProcAttr, makePlan func() (plan, error)) (int, error) {
	terminal := openTerminal()
	defer terminal.close()
	pid, helper, err := startHelper(attr)
	if err != nil {
		return statusFailed, err
	}
	defer helper.Close()
	if !s.caught {
		s.caught = true
		signal.Notify(s.signals, relayed...)
	}
	p, err := makePlan()
	if err != nil {
		_ = unix.Kill(pid, unix.SIGKILL)
		reap(pid)
		return statusFailed, err
	}
	p.Ignored = s.ignored
	// A helper that has died already is reported below.
	helper.lend(s.lock)
	_ = gob.NewEncoder(helper).Encode(p)

	var last message
	var interrupted syscall.Signal
	for messages := receive(helper); messages != nil; {
		select {
		case sig := <-s.signals:
			interrupted = sig.(syscall.Signal)
			helper.sendSignal(sig)
		case sig := <-s.asked:
			helper.sendSignal(sig)
		case m, open := <-messages:
			if !open {
				messages = nil
			} else if last = m; m.event == eventStopped {
				s.stopLike(syscall.Signal(m.value), terminal, helper, messages)
			}
		}
	}
	var origin process
	if last.event < eventExited {
		origin, _ = readProcess(pid)
	}
	ended := reap(pid)
	switch last.event {
	case eventExited:
		return last.value, nil
	case eventFailed:
		return last.value, errors.New(last.text)
	case eventForbidden:
		return statusFailed, forbiddenError{errors.New(last.text)}
	}
	// The helper was killed, and its orphans have come to this process. An
	// older child, such as the daemon, is not one of them.
	killDescendants(func(child process) bool { return origin.pid != 0 && child.after(origin) })
	switch {
	case ended.Signaled():
		return exitStatus(ended), nil
	case slices.Contains([]syscall.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT}, interrupted):
		return statusSignal + int(interrupted), nil
	}
	return statusFailed, fmt.Errorf("the sandbox's helper ended with status %d: try again, then run `guardfs doctor`", ended.ExitStatus())
}

// stopLike stops this process as the command stopped, so that the shell sees
// it, and sees to it that the two go on together.
func (s *supervisor) stopLike(sig syscall.Signal, t terminal, helper link, news <-chan message) {
	// If the command goes on without us, the helper's next word wakes us.
	fd := helper.Fd()
	_, _ = unix.FcntlInt(fd, unix.F_SETOWN, os.Getpid())
	_, _ = unix.FcntlInt(fd, unix.F_SETSIG, int(unix.SIGCONT))
	_, _ = unix.FcntlInt(fd, unix.F_SETFL, unix.O_ASYNC)
	defer func() { _, _ = unix.FcntlInt(fd, unix.F_SETFL, 0) }()
	stillStopped := func() bool {
		time.Sleep(twinWait)
		// Left for later, the Ctrl-Z that caused this stop would cause another.
		for len(s.signals) > 0 {
			helper.sendSignal(<-s.signals)
		}
		return len(news) == 0
	}
	if !stillStopped() {
		return
	}
	if sig == unix.SIGTSTP && t.foreground() {
		// An editor suspends its whole job, but from inside cannot reach all of it.
		withAction(sig, action{sigIgnore}, func() { _ = unix.Kill(0, sig) })
	}
	runtime.LockOSThread()
	withAction(sig, action{}, func() { _ = unix.Tgkill(os.Getpid(), unix.Gettid(), sig) })
	runtime.UnlockOSThread()
	if stillStopped() {
		helper.sendSignal(unix.SIGCONT)
	}
}

func startHelper(attr *syscall.SysProcAttr) (int, link, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, link{}, fmt.Errorf("cannot adopt the command's orphans: %w", err)
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, link{}, fmt.Errorf("cannot make a socket for the sandbox: %w", err)
	}
	defer unix.Close(ends[1])
	ours := link{os.NewFile(uintptr(ends[0]), "sandbox")}
	// The helper's end keeps its number: 3 may be a pipe meant for the command.
	_, err = unix.FcntlInt(uintptr(ends[1]), unix.F_SETFD, 0)
	var pid int
	if err == nil {
		pid, err = syscall.ForkExec("/proc/self/exe", []string{helperName, strconv.Itoa(ends[1])},
			&syscall.ProcAttr{Env: []string{"GOMAXPROCS=2"}, Files: []uintptr{0, 1, 2}, Sys: attr})
	}
	if err == nil {
		return pid, ours, nil
	}
	ours.Close()
	refusals := []error{unix.EPERM, unix.EACCES, unix.ENOSPC, unix.EUSERS, unix.EINVAL, unix.ENOSYS, unix.EROFS}
	if attr != nil && slices.Contains(refusals, err) {
		return 0, link{}, forbiddenError{err}
	}
	return 0, link{}, fmt.Errorf("cannot start the sandbox's helper: %w", err)
}
