package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"
)

// guardedView is guardfs. Its first command starts the daemon, as a user's does.
type guardedView struct {
	site
	flags []string
	// second is the second repository, if the flags name one.
	second *guardedView
	// daemon is nil until status has named it.
	daemon *os.Process
}

// anonymous is the session number of a plain `guardfs run`, with no flags.
const anonymous = -1

func (v *guardedView) guardfs(ctx context.Context, args ...string) *exec.Cmd {
	return v.command(ctx, v.backing, append([]string{v.work.guardfs()}, args...)...)
}

// enter names the session, so that a scenario's steps are one agent's work.
func (v *guardedView) enter(ctx context.Context, session int, argv ...string) *exec.Cmd {
	args := append([]string{"run"}, v.flags...)
	if session != anonymous {
		args = append(args, "--session", fmt.Sprint("bench", session), "--gate", "enforce", "--writable", v.path("cache"))
	}
	return v.guardfs(ctx, append(append(args, "--"), argv...)...)
}

func (v *guardedView) status(ctx context.Context) (status, error) {
	var s status
	text, err := output(v.guardfs(ctx, "status", "--json"))
	if err != nil {
		return s, err
	}
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return s, err
	}
	if s.PID == 0 || len(s.Requests) == 0 {
		return s, fmt.Errorf("guardfs status gave no pid or no request counts: %q", tail(text))
	}
	if v.daemon == nil {
		v.daemon, err = os.FindProcess(s.PID)
	} else if v.daemon.Pid != s.PID {
		err = errors.New("the guardfs daemon was replaced during the scenario")
	}
	return s, err
}

func (v *guardedView) close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	// After a failed or interrupted first step there may be a daemon, or none.
	_, _ = v.status(ctx)
	_, err := output(v.guardfs(ctx, "unmount", "--force", v.backing))
	daemon := v.daemon
	if v.daemon = nil; v.second != nil {
		err = errors.Join(err, v.second.close(ctx))
	}
	if daemon != nil && !await(ctx, 10*time.Second, func() bool { return exited(daemon.Pid) }) {
		return errors.Join(err, errors.New("the daemon outlived guardfs unmount"), daemon.Kill())
	}
	return err
}
