package main

import (
	"os"
	"strings"
	"time"

	"guardfs/containment/sandbox"
	"guardfs/internal/api"
	"guardfs/internal/control/client"
	"guardfs/internal/hooks/adapter"
	"guardfs/internal/rules/confine"
)

// hookMain is `guardfs hook AGENT SOCKET MOUNT WORKSPACE`, which an agent runs around
// each tool call, perhaps with a trimmed environment. If this process is that, it
// never returns. It succeeds whatever happens, since a failure can stop the tool.
func hookMain() {
	if len(os.Args) != 6 || os.Args[1] != "hook" {
		return
	}
	// This also runs in a panic, and ends it.
	defer os.Exit(0)
	time.AfterFunc(adapter.Patience, func() { os.Exit(0) })
	agent, socket, mount, workspace := os.Args[2], os.Args[3], os.Args[4], os.Args[5]
	// Under Landlock the agent works in the mountpoint.
	rebase := func(path *api.Path) {
		if rest, ok := strings.CutPrefix(string(*path), mount+"/"); ok {
			*path = api.Path(workspace + "/" + rest)
		}
	}
	_ = adapter.Relay(agent, os.Stdin, os.Stdout, func(e api.HookEvent) (api.HookAnswer, error) {
		for i := range e.Files {
			rebase(&e.Files[i].Path)
		}
		for i := range e.Loaded {
			rebase(&e.Loaded[i])
		}
		answer, err := client.Client{Socket: socket}.Hook(e)
		if lines := explainFailures(e.Shown); lines != nil {
			answer.Notice = strings.TrimSpace(answer.Notice + "\n" + strings.Join(lines, "\n"))
		}
		return answer, err
	})
}

// explainFailures is the hook's job, since only the sandbox's inside knows its view.
func explainFailures(output string) []string {
	dir, err := os.Getwd()
	if output == "" || err != nil {
		return nil
	}
	if view := sandbox.Inherited(os.Environ()); view != nil {
		return confine.Explain(output, dir, *view)
	}
	return nil
}

// supplyHooks has the agents load guardfs's hooks in this run, and returns what
// removes the files again. An agent whose hooks cannot be set up runs without.
func supplyHooks(spec *sandbox.Spec, agents []string) (remove func()) {
	if len(agents) == 0 {
		return func() {}
	}
	setup := adapter.Setup{Arguments: []string{spec.Socket, spec.Mount, spec.Workspace}, Conceals: spec.Conceals}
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
