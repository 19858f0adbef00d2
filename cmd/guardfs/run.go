package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/spf13/cobra"

	"guardfs/containment/sandbox"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control/client"
	"guardfs/internal/daemon"
	"guardfs/internal/draft"
	"guardfs/internal/hooks/adapter"
	"guardfs/internal/notice"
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
	// Inside a draft, a run stays in it without being asked.
	t, starts := outer, c.draft != "" && c.draft != string(outer.address.Draft)
	if starts {
		name, err := draft.ParseName(c.draft)
		if err != nil {
			return err
		}
		t = outer.inDraft(name)
	}
	var lost atomic.Bool
	events := client.RunEvents{
		Explain: func(pid int, line string) { notice.Write(pid, line, t.place.Workspace) },
		Tell:    func(line string) { fmt.Fprintln(os.Stderr, inert(line)) },
		Lost: func(stopped bool) {
			lost.Store(true)
			t.sayLost(stopped)
		},
	}
	spec, enforced := t.confinement(effective)
	signer := startSigner(spec, effective.Sandbox)
	events.Sign = func(request api.SignOrder) (api.Signed, error) {
		if signer() == nil {
			return api.Signed{}, errors.New("git had no signing key when this run began. Set one, and start the run again")
		}
		return signer().Sign(request)
	}
	opened := false // the draft stays even if the run then fails to start
	defer func() {
		if opened && !lost.Load() {
			say("the draft %s is in memory only. See it: guardfs draft diff %[1]s. Keep it: guardfs draft apply %[1]s. Drop it: guardfs draft discard %[1]s", t.address.Draft)
		}
	}()
	var run *client.Run
	var in api.Draft
	err = outer.demand(func() (err error) {
		if starts {
			in, err = outer.client.OpenDraft(api.DraftName(t.address.Draft), enforced)
			opened = err == nil
		}
		if err == nil {
			run, err = t.client.StartRun(c.session, enforced, events)
		}
		return err
	})
	if err != nil {
		return err
	}
	defer run.End()
	if os.Getenv(sessionEnv) == "" { // a run inside another has that one's lists
		defer follow(loaded, run)()
	}
	mount, err := daemon.Reach(run.Daemon)
	if err != nil {
		return err
	}
	if err := confine.Prepare(effective); err != nil {
		return err
	}
	spec.Mount, spec.Args, spec.Env = mount, args, t.environment(run.Session)
	if signer() != nil {
		spec.Env = signWithGuardfs(spec.Env)
	}
	adapter.Sweep(spec.Runtime)
	if effective.Gate.Mode != gate.Off {
		defer supplyHooks(&spec, effective.Sandbox.Hooks)()
	}
	defer t.keepCaches(&spec, effective, in)()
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

func (t target) sayLost(stopped bool) {
	fate, work := "died", "Finished writes are on disk. End the command and run it again."
	if stopped {
		fate = "was stopped"
	}
	if t.address.Draft != "" {
		work = "The draft went with it. End the command, then see: guardfs draft list"
	}
	say("the daemon %s, so this run can no longer reach the workspace. %s", fate, work)
}

func (t target) environment(session string) []string {
	env := os.Environ()
	set := func(name, value string) { env = sandbox.Setenv(env, name, value) }
	set(daemon.SocketEnv, t.address.Socket())
	set(sessionEnv, session)
	if confine.Enclosed(t.place.Workspace) {
		set("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1")
	}
	// A $PWD that leads there through a symlink stays as the shell has it.
	if pwd, _ := filepath.EvalSymlinks(os.Getenv("PWD")); pwd != t.place.Dir {
		set("PWD", t.place.Dir)
	}
	return env
}
