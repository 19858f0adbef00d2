package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/control/client"
	"guardfs/internal/daemon"
	"guardfs/internal/draft"
	"guardfs/internal/rules/policy"
	"guardfs/internal/statepath"
)

const (
	idleEnv     = "GUARDFS_IDLE"
	defaultIdle = 5 * time.Minute
	// attempts bounds how often a command meets a daemon that is just leaving.
	attempts = 8
)

// target is a workspace and the way to its daemon.
type target struct {
	place   daemon.Place
	address daemon.Address
	client  client.Client
	// recovered is set if this command has dealt with changes that a kill left half made.
	recovered bool
}

func find(dir string) (target, error) {
	place, err := daemon.Find(dir)
	if err != nil {
		return target{}, err
	}
	return targetAt(place)
}

// findOrGone also finds the daemon of a workspace that was moved or deleted.
func findOrGone(dir string) (target, error) {
	t, err := find(dir)
	if err == nil {
		return t, nil
	}
	if gone, ok := daemon.Vanished(dir); ok {
		if t, _ := targetAt(gone); t.client.Listening() || len(t.address.Mountpoints()) > 0 || len(daemon.Roster(gone.Workspace).List()) > 0 {
			return t, nil
		}
	}
	return t, err
}

// inDraft returns the way to one of the workspace's drafts.
func (t target) inDraft(name draft.Name) target {
	t.address.Draft = name
	t.client = t.address.Client()
	return t
}

func targetAt(place daemon.Place) (target, error) {
	address, err := daemon.Locate(place)
	t := target{place: place, address: address, client: address.Client()}
	t.client.Mountpoint = place.Mountpoint
	if err == nil {
		t.recovered = t.recover()
	}
	return t, err
}

// ask makes a request of a daemon that is running. If there is none, it clears
// away what a killed one left, and returns an error that is client.ErrNoDaemon.
func (t target) ask(request func() error) error {
	err := request()
	if !errors.Is(err, client.ErrNoDaemon) {
		return err
	}
	if err := t.address.Repair(); err != nil {
		return err
	}
	// One may have been starting.
	if err = request(); errors.Is(err, client.ErrNoDaemon) {
		return fmt.Errorf("%w for %s. `guardfs run` and `guardfs mount` start one", err, api.Path(t.place.Workspace))
	}
	return err
}

// demand makes a request, and starts a private daemon if there is none.
func (t target) demand(request func() error) error {
	for range attempts {
		if err := request(); !errors.Is(err, client.ErrNoDaemon) {
			return err
		}
		if err := t.startPrivate(); err != nil && !errors.Is(err, daemon.ErrRunning) {
			return err
		}
	}
	return fmt.Errorf("the daemon exits as soon as it starts. See %s", api.Path(statepath.Log()))
}

func (t target) startPrivate() error {
	if t.address.Draft != "" {
		return fmt.Errorf("the draft %s is no longer served here. Leave this directory, then see: guardfs draft list", t.address.Draft)
	}
	// Whoever finds the private mount without being under a run may only read.
	plain, err := policy.Load(policy.Sources{Workspace: t.place.Workspace, Mode: containment.ReadOnly})
	if err != nil {
		return err
	}
	plain.Containment.Writable = nil
	config := t.config(plain)
	config.Idle = defaultIdle
	if text := os.Getenv(idleEnv); text != "" {
		if config.Idle, err = time.ParseDuration(text); err != nil || config.Idle < 100*time.Millisecond {
			return fmt.Errorf("%s=%q is not a duration of 100ms or more. Set it to one such as 30m, or unset it", idleEnv, text)
		}
	}
	if err := config.Check(); err != nil {
		return err
	}
	return daemon.Start(config)
}

func (t target) config(plain policy.Policy) daemon.Config {
	return daemon.Config{
		Workspace: api.Path(t.address.Workspace),
		Runtime:   api.Path(t.address.Runtime),
		Plain:     policy.Pack(plain),
	}
}

// sessionless reports whether this process is under no run, and has no plain
// mount to work on either.
func (t target) sessionless() bool {
	if t.place.Mountpoint != "" {
		return false
	}
	status, err := t.status()
	return errors.Is(err, client.ErrNoDaemon) || err == nil && status.Private
}
