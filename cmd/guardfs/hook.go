package main

import (
	"os"
	"time"

	"guardfs/containment/sandbox"
	"guardfs/internal/api"
	"guardfs/internal/hooks/adapter"
	"guardfs/internal/rules/confine"
)

// hookMain is `guardfs hook AGENT (SOCKET MOUNT WORKSPACE)...`, which an agent runs around
// each tool call, perhaps with a trimmed environment. If this process is that, it
// never returns. It succeeds whatever happens, since a failure can stop the tool.
func hookMain() {
	if len(os.Args) < 3 || os.Args[1] != "hook" {
		return
	}
	relay, ok := parseHookRelay(os.Args[3:])
	if !ok {
		return
	}
	// This also runs in a panic, and ends it.
	defer os.Exit(0)
	time.AfterFunc(adapter.Patience, func() { os.Exit(0) })
	relay.view = sandbox.Inherited(os.Environ())
	_ = adapter.Relay(os.Args[2], os.Stdin, os.Stdout, func(e api.HookEvent) (api.HookAnswer, error) {
		answer := relay.send(e)
		answer.Notice = joinLines(append([]string{answer.Notice}, explainFailures(e.Shown, relay.view)...)...)
		return answer, nil
	})
}

// explainFailures is the hook's job, since only the sandbox's inside knows its view.
func explainFailures(output string, view *sandbox.View) []string {
	dir, err := os.Getwd()
	if output == "" || err != nil || view == nil {
		return nil
	}
	return confine.Explain(output, dir, *view)
}

// supplyHooks has the agents load guardfs's hooks in this run, and returns what
// removes the files again. An agent whose hooks cannot be set up runs without.
func supplyHooks(spec *sandbox.Spec, agents []string) (remove func()) {
	if len(agents) == 0 {
		return func() {}
	}
	setup := adapter.Setup{Arguments: hookRelay{workspaces: spec.Workspaces}.arguments(), Conceals: spec.Conceals}
	var err error
	if setup.Program, err = os.Executable(); err == nil {
		remove, err = setup.MakeDir(spec.Runtime)
	}
	if err != nil {
		// Inside another run the runtime directory is read-only, and other runs could
		// write wherever this one can.
		if spec.Supplies = adapter.InheritedDir(spec.Runtime, spec.Env); os.Getenv(sessionEnv) == "" {
			say("the agent runs without guardfs's hooks: %v. Check $XDG_RUNTIME_DIR", err)
		}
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
	return remove
}
