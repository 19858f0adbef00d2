package main

import (
	"os"
	"time"

	"guardfs/containment/sandbox"
	"guardfs/internal/control/client"
	"guardfs/internal/daemon"
	"guardfs/internal/hooks/adapter"
)

// hookMain is `guardfs hook AGENT [SOCKET]`, which an agent runs around each tool
// call. If this process is that, it never returns. It succeeds whatever happens,
// since an agent takes a failure for a refusal.
func hookMain() {
	if len(os.Args) < 3 || os.Args[1] != "hook" {
		return
	}
	// This also runs in a panic, and ends it.
	defer os.Exit(0)
	time.AfterFunc(adapter.Patience, func() { os.Exit(0) })
	// An agent may trim the environment of its hooks.
	socket := os.Getenv(daemon.SocketEnv)
	if len(os.Args) > 3 {
		socket = os.Args[3]
	}
	_ = adapter.Relay(os.Args[2], os.Stdin, os.Stdout, client.Client{Socket: socket}.Hook)
}

// supplyHooks has the agents load guardfs's hooks in this run, and returns what
// removes the files again. An agent whose hooks cannot be set up runs without.
func supplyHooks(spec *sandbox.Spec, agents []string) (remove func()) {
	if len(agents) == 0 {
		return func() {}
	}
	setup := adapter.Setup{Socket: spec.Socket}
	var err error
	if setup.Program, err = os.Executable(); err == nil {
		// Inside another run, the runtime directory is read-only.
		if setup.Dir, err = os.MkdirTemp(spec.Runtime, adapter.DirPrefix); err != nil {
			setup.Dir, err = os.MkdirTemp("", adapter.DirPrefix)
		}
	}
	if err != nil {
		say("the agent runs without guardfs's hooks: %v. Set TMPDIR to a writable directory", err)
		return func() {}
	}
	for _, agent := range agents {
		if err := setup.Install(agent); err != nil {
			say("the agent runs without guardfs's hooks: %v", err)
		}
	}
	for name, value := range setup.Env {
		spec.Env = sandbox.Setenv(spec.Env, name, value)
	}
	spec.Supplies, spec.Supplied = setup.Dir, setup.Mounts
	return func() { _ = os.RemoveAll(setup.Dir) }
}
