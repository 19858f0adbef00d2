package sandbox

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// helperName is the helper's argv[0].
const helperName = "guardfs-sandbox"

func isHelper() bool { return len(os.Args) == 2 && os.Args[0] == helperName }

// The main thread stands for the process in every permission check, so it must
// never be the one that launch confines. Only init can be sure to hold it.
func init() {
	if isHelper() {
		runtime.LockOSThread()
	}
}

// Main must be the first call in main. If this process is the sandbox's
// helper, it never returns.
func Main() {
	if !isHelper() {
		return
	}
	fd, err := strconv.Atoi(os.Args[1])
	if err != nil {
		os.Exit(statusFailed)
	}
	unix.CloseOnExec(fd)
	run := link{os.NewFile(uintptr(fd), "run")}
	run.send(serve(run))
	os.Exit(0)
}

// serve is the helper's whole life. It returns its last word to Run.
func serve(run link) message {
	relays := make(chan *relay)
	go func() { relays <- newRelay() }()

	run.borrow()
	var p plan
	// gob reads no further than the plan from a reader that has ReadByte.
	input := bufio.NewReader(run)
	if err := gob.NewDecoder(input).Decode(&p); err != nil {
		return failure(err)
	}
	orders := receive(input)
	if p.TempDir != "" {
		defer os.RemoveAll(p.TempDir)
	}
	defer p.StandIn.hold()()
	b, err := setUp(p)
	if err != nil {
		return failure(err)
	}
	if len(p.Args) == 0 {
		return message{event: eventExited}
	}
	for _, line := range p.Lines {
		fmt.Fprintln(os.Stderr, "guardfs:", line)
	}
	lost := watchAnchors(p.Anchors)
	relay := <-relays
	relay.forget()
	command, err := launch(p, b.inputs.files(), relay)
	if err != nil {
		return failure(err)
	}
	status, err := supervise(command, run, orders, relay, lost)
	if err == nil && status != statusSignal+int(unix.SIGKILL) {
		endBackground(os.Stderr)
	} else {
		endAll()
	}
	b.inputs.finish()
	b.store.finish()
	b.state.finish(os.Stderr)
	if status != 0 {
		b.store.explainFull(os.Stderr)
	}
	if err != nil {
		return failure(err)
	}
	return message{event: eventExited, value: status}
}

func failure(err error) message {
	var command commandError
	switch {
	case errors.As(err, &command):
		return message{eventFailed, command.status(), err.Error()}
	case errors.As(err, &forbiddenError{}):
		return message{eventForbidden, statusFailed, err.Error()}
	}
	return message{eventFailed, statusFailed, err.Error()}
}

// built is what the helper looks after while the command runs.
type built struct {
	inputs inputs
	state  *copies
	store  *store
}

// setUp builds the sandbox, top to bottom, and stops at the first failure.
func setUp(p plan) (b built, err error) {
	// This closes /proc/1/root, cwd, fd, mem and exe, and ptrace.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return b, fmt.Errorf("cannot shield the sandbox's helper: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return b, fmt.Errorf("cannot adopt the command's orphans: %w", err)
	}
	if p.Confine {
		if err := closeInherited(); err != nil {
			return b, fmt.Errorf("cannot close inherited descriptors: %w", err)
		}
	}
	if p.Backend != Namespaces {
		if err := p.StandIn.build(p.State); err != nil {
			return b, err
		}
		if b.state, err = openCopies(p); err != nil {
			return b, err
		}
		return b, b.state.start(nil)
	}
	if err := isolateMounts(p.Confine); err != nil {
		return b, err
	}
	if p.NoUserNS {
		if err := forbidUserNamespaces(); err != nil {
			return b, err
		}
	}
	if p.NoNet {
		if err := raiseLoopback(); err != nil {
			return b, fmt.Errorf("cannot bring up loopback: %w", err)
		}
	}
	if p.Confine {
		if b.inputs, err = reopenInputs(); err != nil {
			return b, err
		}
	}
	if b.state, err = openCopies(p); err != nil {
		return b, err
	}
	if b.store, err = buildMounts(p); err != nil {
		return b, err
	}
	if err := sealMounts(p.Steps); err != nil {
		return b, err
	}
	return b, b.state.start(b.store)
}

// launch starts the command from a thread that is confined first and thrown
// away afterwards, so that no part of the helper shares the command's domain.
func launch(p plan, files []uintptr, relay *relay) (pid int, err error) {
	// The command inherits what is ignored while it is started.
	for _, sig := range p.Ignored {
		signal.Ignore(sig)
		defer signal.Notify(relay.own, sig)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if err = restrictThread(p); err != nil {
			return
		}
		for _, s := range p.Seedings {
			s.apply()
		}
		// By path, because the inherited directory lies under the new mounts.
		if err = unix.Chdir(p.Dir); err != nil {
			err = fmt.Errorf("cannot enter %s in the sandbox (%w): run from a directory that is not hidden", quote(p.Dir), err)
			return
		}
		pid, err = startCommand(p.Args, p.Env, files)
	}()
	<-done
	return pid, err
}

// supervise reaps orphans and relays signals until the command ends, Run goes or
// the workspace is lost.
func supervise(command int, run link, orders <-chan message, relay *relay, lost <-chan error) (int, error) {
	ended := make(chan int)
	go func() {
		for {
			var status unix.WaitStatus
			pid, err := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WCONTINUED|unix.WALL, nil)
			switch {
			case err == unix.ECHILD:
				ended <- statusFailed
				return
			case pid != command:
			case status.Stopped():
				run.send(message{event: eventStopped, value: int(status.StopSignal())})
			case status.Continued():
				run.send(message{event: eventContinued})
			default:
				ended <- exitStatus(status)
				return
			}
		}
	}()
	for {
		select {
		case status := <-ended:
			return status, nil
		case err := <-lost:
			return statusFailed, err
		case sig := <-relay.own:
			relay.note(sig)
		case order, open := <-orders:
			if open {
				relay.deliver(syscall.Signal(order.value), command)
			} else if orders = nil; unix.Kill(command, unix.SIGKILL) != nil {
				return statusFailed, errors.New("cannot end the command")
			}
		}
	}
}
