package main

import (
	"os"
	"slices"
	"sync"

	"guardfs/containment"
	"guardfs/containment/sandbox"
	"guardfs/internal/api"
	"guardfs/internal/control/client"
	"guardfs/internal/daemon"
	"guardfs/internal/git/signer"
	"guardfs/internal/notice"
	"guardfs/internal/rules/confine"
	"guardfs/internal/statepath"
)

// signMain is git's signing program inside a run. If this process is that, it never returns.
func signMain() {
	format := signer.FormatOf(os.Args[1:])
	if format == "" {
		return
	}
	status, unsigned := signer.StandIn(os.Args[1:], func(q api.SignRequest) (api.Signed, error) { return signingDaemon().Sign(q) })
	if unsigned != nil {
		say("not signed: %v", unsigned)
		if workspace, err := os.Getwd(); err == nil && (status == 0 || format == api.OpenPGP) { // git may drop our stderr
			notice.Write(os.Getppid(), inert("guardfs: not signed: "+unsigned.Error()), workspace)
		}
	}
	os.Exit(status)
}

// signingDaemon returns the daemon of the workspace that git is in, whose identity may be its own.
func signingDaemon() client.Client {
	own := client.Client{Socket: os.Getenv(daemon.SocketEnv)}
	self, _ := own.Self() // the request to sign meets the same fault
	if len(self.Workspaces) > 0 {
		here, _ := daemon.Resolve(".")
		for _, w := range self.Workspaces {
			if string(w.Workspace) == here.Workspace {
				return client.Client{Socket: string(w.Socket)}
			}
		}
	}
	return own
}

// startSigners reads how the user signs in each workspace, while the run starts. A signer is nil if the
// run needs none: it can read the keys, can commit nothing there, or has that of an outer run.
func (l *layout) startSigners() (signers []func() *signer.Signer) {
	spec := l.spec
	spec.Workspaces = slices.Clone(spec.Workspaces)
	for _, w := range l.workspaces {
		get := sync.OnceValue(func() *signer.Signer {
			if w.enforced.Containment.Mode != containment.WorkspaceWrite || l.nested {
				return nil
			}
			return signer.New(signer.Setup{Workspace: w.place.Workspace, Private: statepath.Dir(), MayChange: spec.MayChange(), Wanted: w.enforced.Sandbox.SignTags})
		})
		go get()
		signers = append(signers, get)
	}
	return signers
}

// signWithGuardfs makes this program git's signing program, in the environment that it returns.
func signWithGuardfs(spec sandbox.Spec) []string {
	env := spec.Env
	// Git hands ssh its commit in a temp file.
	if spec.Mode == containment.ReadOnly && !confine.MayWrite(spec, os.TempDir()) {
		env = sandbox.Setenv(env, "TMPDIR", "/dev/shm")
	}
	program, err := os.Executable()
	if err != nil {
		return env
	}
	return sandbox.Setenv(env, signer.Variable, signer.Redirect(os.Getenv(signer.Variable), program))
}
