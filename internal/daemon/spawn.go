package daemon

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/internal/statepath"
)

// A daemon starts in two steps, so that it is nobody's child: it is then no
// part of the first run's session, and whoever kills that run's tree misses it.
const (
	detachArg = "__detach"
	daemonArg = "__daemon"
)

// outcome is what a new daemon tells its starter.
type outcome struct {
	Running bool   `json:"running"`
	Error   string `json:"error"`
}

// Start starts a detached daemon and returns once its mount is usable. It
// returns ErrRunning if the workspace has one already.
func Start(config Config) error {
	input, err := json.Marshal(config)
	if err != nil {
		return err
	}
	cmd, err := self(detachArg)
	var output []byte
	if err == nil {
		cmd.Stdin = bytes.NewReader(input)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		output, err = cmd.Output()
	}
	if err != nil {
		return fmt.Errorf("cannot start the daemon: %w. Check that guardfs is still installed, and the limit on processes", err)
	}
	var result outcome
	switch {
	case json.Unmarshal(output, &result) != nil:
		return fmt.Errorf("the daemon died while starting. See %s", api.Path(statepath.Log()))
	case result.Running:
		return ErrRunning
	case result.Error != "":
		return errors.New(result.Error)
	}
	return nil
}

func self(arg string) (*exec.Cmd, error) {
	program, err := os.Executable()
	cmd := exec.Command(program, arg)
	cmd.Dir = "/"
	return cmd, err
}

// Main must be called early in main. It never returns if this process is a
// step of Start.
func Main() {
	if len(os.Args) != 2 {
		return
	}
	var err error
	switch os.Args[1] {
	case detachArg:
		err = detach()
	case daemonArg:
		err = serveDetached()
	default:
		return
	}
	if err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func detach() error {
	// An inherited pipe or lock would be held for as long as the daemon lives.
	inherited, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, entry := range inherited {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	cmd, err := self(daemonArg)
	if err != nil {
		return err
	}
	cmd.Stdin, cmd.Stdout = os.Stdin, os.Stdout
	return cmd.Start()
}

func serveDetached() error {
	var config Config
	if err := json.NewDecoder(os.Stdin).Decode(&config); err != nil {
		return err
	}
	// On a descriptor above 2, a starter that has gone gives EPIPE, not a signal.
	fd, err := unix.FcntlInt(1, unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return err
	}
	// Stderr is /dev/null.
	if err := errors.Join(unix.Dup3(2, 0, 0), unix.Dup3(2, 1, 0)); err != nil {
		return err
	}
	starter := os.NewFile(uintptr(fd), "starter")
	tell := func(result outcome) {
		_ = json.NewEncoder(starter).Encode(result)
		starter.Close()
	}
	if err = Serve(config, nil, func() { tell(outcome{}) }); err != nil {
		tell(outcome{Running: errors.Is(err, ErrRunning), Error: err.Error()})
	}
	return err
}
