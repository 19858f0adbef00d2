package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"

	"guardfs/containment/sandbox"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control/client"
	"guardfs/internal/daemon"
	"guardfs/internal/draft"
	"guardfs/internal/git/signer"
	"guardfs/internal/hooks/adapter"
	"guardfs/internal/rules/confine"
	"guardfs/internal/rules/policy"
)

const sessionEnv = "GUARDFS_SESSION"

func (c *cli) runCommand() *cobra.Command {
	var flags policyFlags
	cmd := &cobra.Command{
		Use:   "run [flags] -- CMD [ARG]...",
		Short: "Run a command with the workspace guarded and the rest read-only",
		Long: "Run a command with the workspace guarded and the rest read-only.\n\n" +
			"The command and its descendants are one session. The exit status is the command's, or\n" +
			"125 if the guard cannot be set up, 126 if the command cannot be run, 127 if it is not found.",
		Example: "  guardfs run -- claude\n  guardfs run --session tests --mode read-only -- go vet ./...\n" +
			"  guardfs run --draft try -- ./untrusted.sh",
		Args: arguments(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := find(c.dir)
			if err != nil {
				return err
			}
			flags.command = args[0]
			loaded, err := flags.open(cmd, t.place.Workspace, t.place.Dir)
			if err != nil {
				return err
			}
			return c.run(t, loaded, args)
		},
	}
	// Flags after the command's name are the command's.
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&c.session, "session", "", "share the session `NAME` with other runs (default: a new session)")
	c.draftFlag(cmd)
	flags.register(cmd, writableUsage)
	flags.registerSandbox(cmd)
	return cmd
}

func (c *cli) run(outer target, loaded policy.Loaded, args []string) (err error) {
	effective := loaded.Policy
	if c.inMemory && c.draft == "" {
		return errors.New("--in-memory is for a draft. Add --draft NAME")
	}
	// Inside a draft, a run stays in it without being asked.
	t, starts := outer, c.draft != "" && c.draft != string(outer.address.Draft)
	if starts {
		name, err := draft.ParseName(c.draft)
		if err != nil {
			return err
		}
		t = outer.inDraft(name)
	}
	l, err := t.layOut(loaded)
	if err != nil {
		return err
	}
	signers, warnings := l.startSigners(), l.warnings()
	var lost atomic.Bool
	var in api.Draft
	opened := false // the draft stays even if the run then fails to start
	defer func() {
		if opened && !lost.Load() {
			say("the draft %s is %s. See it: guardfs draft diff %[1]s. Keep it: guardfs draft apply %[1]s. Drop it: guardfs draft discard %[1]s",
				t.address.Draft, map[bool]string{true: "in memory only", false: "not applied yet"}[in.InMemory])
		}
	}()
	if starts {
		err = outer.demand(func() (err error) {
			in, err = outer.client.OpenDraft(api.DraftName(t.address.Draft), l.workspaces[0].enforced, c.inMemory)
			return err
		})
		if opened = err == nil; !opened {
			return err
		}
	}
	request, err := l.request(c.session)
	if err != nil {
		return err
	}
	var run *client.Run
	var store sandbox.HeldStore
	defer func() { nameHeld("", append(l.held, heldSettings(store)...)) }()
	for i, w := range l.workspaces {
		events := l.events(w, signers[i], func() { lost.Store(true) })
		if err := w.demand(func() (err error) { run, err = l.join(i, request, events); return err }); err != nil {
			return l.blame(w, err)
		}
		defer run.End()
		if !l.nested { // a run inside another has that one's lists
			defer follow(w.loaded, run)()
		}
	}
	if err := confine.Prepare(effective); err != nil {
		return err
	}
	for _, line := range warnings() {
		say("%s", line)
	}
	spec := l.spec
	spec.Args, spec.Env = args, l.environment(run.Session)
	if slices.ContainsFunc(signers, func(get func() *signer.Signer) bool { return get() != nil }) {
		spec.Env = signWithGuardfs(spec)
	}
	store = l.heldStore(run.Session)
	spec.HeldStore = store
	adapter.Sweep(spec.Runtime)
	if slices.ContainsFunc(l.workspaces, func(w served) bool { return w.enforced.Gate.Mode != gate.Off }) {
		defer supplyHooks(&spec, effective.Sandbox.Hooks)()
	}
	defer l.keepCaches(&spec, in)()
	status, err := sandbox.Run(spec)
	if err != nil {
		say("%v", err)
	}
	return exitStatus(status)
}

// follow passes each change of the gate's lists on to the daemon.
func follow(loaded policy.Loaded, run *client.Run) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go loaded.Follow(ctx, func(p policy.Policy, err error) {
		if err != nil {
			say("this run keeps the policy that it has: %v", err)
			return
		}
		run.Relist(p)
	})
	return stop
}

func (l *layout) environment(session string) []string {
	t, env := l.workspaces[0], os.Environ()
	set := func(name, value string) { env = sandbox.Setenv(env, name, value) }
	set(daemon.SocketEnv, t.address.Socket())
	set(sessionEnv, session)
	if slices.ContainsFunc(l.workspaces, func(w served) bool { return confine.Enclosed(w.place.Workspace) }) {
		set("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1")
	}
	// A $PWD that leads there through a symlink stays as the shell has it.
	if pwd, _ := filepath.EvalSymlinks(os.Getenv("PWD")); pwd != t.place.Dir {
		set("PWD", t.place.Dir)
	}
	return env
}
