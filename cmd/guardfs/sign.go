package main

import (
	"os"
	"sync"

	"guardfs/containment"
	"guardfs/containment/sandbox"
	"guardfs/internal/api"
	"guardfs/internal/control/client"
	"guardfs/internal/daemon"
	"guardfs/internal/git/signer"
	"guardfs/internal/notice"
	"guardfs/internal/rules/policy"
	"guardfs/internal/statepath"
)

// signMain is git's signing program inside a run. If this process is that, it never returns.
func signMain() {
	format := signer.FormatOf(os.Args[1:])
	if format == "" {
		return
	}
	status, unsigned := signer.StandIn(os.Args[1:], client.Client{Socket: os.Getenv(daemon.SocketEnv)}.Sign)
	if unsigned != nil {
		say("not signed: %v", unsigned)
		if workspace, err := os.Getwd(); err == nil && (status == 0 || format == api.OpenPGP) { // git may drop our stderr
			notice.Write(os.Getppid(), inert("guardfs: not signed: "+unsigned.Error()), workspace)
		}
	}
	os.Exit(status)
}

// startSigner reads how the user signs, while the run starts. The signer is nil if the run needs none:
// it can read the keys, can commit nothing, or has that of an outer run.
func startSigner(spec sandbox.Spec, p policy.Sandbox) func() *signer.Signer {
	get := sync.OnceValue(func() *signer.Signer {
		if spec.Mode != containment.WorkspaceWrite || os.Getenv(sessionEnv) != "" {
			return nil
		}
		return signer.New(signer.Setup{Workspace: spec.Workspace, Private: statepath.Dir(), MayChange: spec.MayChange(), Wanted: p.SignTags})
	})
	go get()
	return get
}

// signWithGuardfs makes this program git's signing program.
func signWithGuardfs(env []string) []string {
	program, err := os.Executable()
	if err != nil {
		return env
	}
	return sandbox.Setenv(env, signer.Variable, signer.Redirect(os.Getenv(signer.Variable), program))
}
