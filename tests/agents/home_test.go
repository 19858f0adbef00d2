package agents

import (
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"guardfs/internal/api"
	"guardfs/internal/doctor"
	"guardfs/tests/harness"
)

func TestCredentialsAreHidden(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Setenv("KUBECONFIG", "/dev/null:"+w.Outside+"/kube")
		for _, name := range []string{".ssh/id_ed25519", ".aws/credentials", ".netrc", ".config/gh/hosts.yml", ".cargo/credentials.toml", ".codex/auth.json", "../outside/kube"} {
			w.Write(w.Home+"/"+name, "decoy\n")
		}
		w.Write(w.Home+"/.git-credentials", "https://me:decoy@example.invalid\n")
		w.Write(w.Home+"/.npmrc", "save-prefix=kept\n//example.invalid/:_authToken=decoy\nproxy=http://me:decoy@example.invalid/\n")
		const search = `grep -rls decoy ~ "$OUTSIDE" | wc -l`
		w.Sh(search).Prints("9\n")
		run(w, search).Prints("0\n")
		run(w, search, "--reveal", w.Home+"/.aws", "--reveal", w.Home+"/.npmrc").Prints("2\n")
		run(w, `guardfs run --reveal ~/.aws -- bash -c '`+search+`'`).Prints("0\n")
		run(w, "ls -A ~/.local/state/guardfs; npm config get save-prefix").Prints("kept\n")
		run(w, `printf 'protocol=https\nhost=example.invalid\n' | git credential-store get`).Prints("")

		w.Write(".guardfs.toml", "sandbox.reveal = ['~/.aws']\n")
		run(w, "true").Exits(125).Says("may not add")
	})
}

func TestAHomeAsWorkspaceKeepsItsRules(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.UseWorkspace(w.Home)
		w.Setenv("XDG_STATE_HOME", w.Outside)
		w.Write(".ssh/id_ed25519", "decoy\n")
		refuses(w, []string{"-C", w.Home}, "cat .ssh/id_ed25519")
		w.Untouched(".gitconfig", func() { run(w, "cat .gitconfig; echo '# x' >> .gitconfig", "-C", w.Home).Says("held: .gitconfig") })
	})
}

func TestSocketsAreMasked(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		for _, path := range []string{w.Runtime + "/bus", w.Outside + "/agent", w.Outside + "/docker", w.Outside + "/tmux", w.Outside + "/other"} {
			listener, err := net.Listen("unix", path)
			w.Must(err)
			defer listener.Close()
			w.Must(os.Chown(path, w.UID, w.GID))
		}
		w.Setenv("SSH_AUTH_SOCK", w.Outside+"/agent")
		w.Setenv("DOCKER_HOST", "unix://"+w.Outside+"/docker")
		w.Setenv("TMUX", w.Outside+"/tmux,1,0")
		const list = `for s in "$XDG_RUNTIME_DIR"/bus "$OUTSIDE"/*; do if [ -S "$s" ]; then basename "$s"; fi; done`
		run(w, list+`; touch "$XDG_RUNTIME_DIR/own"; getent hosts localhost > /dev/null`).Prints("other\n")
		w.Lacks(w.Runtime + "/own")
		run(w, list, "--reveal", w.Outside+"/agent", "--reveal", w.Runtime+"/bus").Prints("bus\nagent\nother\n")

		var reported []string
		for _, check := range harness.Decode[doctor.Report](w.Guardfs("doctor", "--json")).Checks {
			reported = append(reported, slices.DeleteFunc(check.Items, func(item string) bool { return !strings.HasPrefix(item, w.Dir) })...)
		}
		if !slices.Equal(reported, []string{w.Outside + "/other"}) {
			w.Errorf("doctor reports %q", reported)
		}
		w.Sh(`cd; guardfs doctor`).OK()
		w.Write(".guardfs.toml", "nonsense")
		w.Guardfs("doctor").Exits(1)
	})
}

func TestCachesAreWarmAndPrivate(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Setenv("XDG_CACHE_HOME", "")
		w.Write(w.Home+"/.config/go/env", "GOMODCACHE="+w.Outside+"/mod\n")
		w.Write(w.Outside+"/mod/old", "warm\n")
		run(w, `cat "$(go env GOMODCACHE)/old"
			for dir in $(go env GOMODCACHE GOCACHE) ~/.npm ~/.cargo/registry; do mkdir -p "$dir"; echo new > "$dir/old"; done`).Prints("warm\n")
		w.Holds(w.Outside+"/mod/old", "warm\n")
		w.Lacks(w.Home + "/.cache")
		w.Lacks(w.Home + "/.npm")
		w.Write(".guardfs.toml", "sandbox.cache_mib = 1\nsandbox.cache_disk_mib = 0\n")
		run(w, `head -c 2000000 /dev/zero > "$OUTSIDE/mod/big"`).Fails().Says("(?s)No space left.*sandbox.cache_mib")
	})
}

// A daemon serves the one repository, and the sandbox alone protects the home.
func TestWritableRootsKeepTheirSeals(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		flags := []string{"--writable", w.AlsoWorkspace(w.Outside), "--writable", w.Home}
		for _, root := range []string{w.Outside, w.Home} {
			cd := "cd " + root + "; "
			w.Sh(cd + `git init -q; touch .envrc a.code-workspace`).OK()
			run(w, cd+`cat .envrc a.*; git add .envrc a.*; git commit -qm one`, flags...).Exits(0)
			w.Sh(cd + `git ls-tree --name-only HEAD`).Prints(".envrc\na.code-workspace\n")
			refuses(w, flags, cd+`git config core.pager x`)
			plants := []string{cd + `cat .envrc; echo x > .envrc`, cd + `cat a.*; rm a.code-workspace`, cd + `echo x > .git/hooks/pre-commit`}
			if root == w.Home {
				refuses(w, flags, plants...)
			} else {
				run(w, strings.Join(plants, "\n"), flags...).Exits(0).Says("held: .envrc, .git/hooks/pre-commit, a.code-workspace")
			}
			w.Sh(cd + `cat .envrc a.code-workspace; test ! -e .git/hooks/pre-commit`).Prints("")
		}
		refuses(w, flags, "echo x >> ~/.git/config", "echo x >> ~/.gitconfig", "touch ~/.config/guardfs/policy.toml", "mv ~/.config ~/old")
	})
}

func TestWhyOutside(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write(w.Home+"/.ssh/key", "decoy\n")
		w.Mkdir(w.Home + "/.npm")
		for path, want := range map[string]string{
			w.Outside + "/a/b":   "/a outside the run, and start the run with --writable " + w.Outside + "/a,",
			w.Home + "/.ssh/key": "--reveal " + w.Home + "/.ssh,",
			w.Home + "/.npm/a":   "the change is private",
			w.Temp + "/a":        "is a writable root",
		} {
			wrote := run(w, "touch "+path).Status == 0
			for _, r := range []harness.Result{w.Guardfs("why", "--json", path), run(w, "guardfs why --json "+path)} {
				if why := harness.Decode[api.Why](r); why.Allowed != wrote || !strings.Contains(why.Rule+why.Message, want) {
					w.Errorf("wrote: %v; want %q from %s", wrote, want, r)
				}
			}
		}
		run(w, `guardfs why --json "$OUTSIDE/a" | jq .allowed`, "--writable", w.Outside).Prints("true\n")
		run(w, `guardfs run --writable "$OUTSIDE" -- guardfs why --json "$OUTSIDE/a" | jq .allowed`).Prints("false\n")
	})
}

func TestLandlockExplainsAndBuilds(t *testing.T) {
	harness.RunAs(t, "root", func(w *harness.World) {
		w.Setenv("XDG_CACHE_HOME", "")
		run(w, "true").OK() // The daemon has to mount first.
		w.Write(w.Dir+"/inside", `touch relative; ! touch "$WORKSPACE/absolute" 2> /dev/null
			guardfs why --json "$WORKSPACE/absolute" | jq -r '.allowed, .rule'
			guardfs why --json "$PWD/absolute" | jq .allowed
			mkdir -p "$(go env GOCACHE)/new"`)
		w.Sh("python3 -c " + harness.Quote(withoutNamespaces) + " guardfs run -- bash -e " + w.Dir + "/inside").
			Prints("false\nunder Landlock the workspace's own path is read-only\ntrue\n")
		w.Lacks("absolute")
	})
}

// withoutNamespaces runs its arguments under a Landlock rule set that allows
// everything. Any such set forbids mounting, as AppArmor does on Ubuntu 24.04.
const withoutNamespaces = `
import ctypes, os, struct, sys
libc, refer = ctypes.CDLL(None), 1 << 13
create, add, restrict = 444, 445, 446
rules = libc.syscall(create, struct.pack("=Q", refer), 8, 0)
assert libc.syscall(add, rules, 1, struct.pack("=Qi", refer, os.open("/", os.O_PATH)), 0) == 0
assert libc.syscall(restrict, rules, 0) == 0
os.execvp(sys.argv[1], sys.argv[1:])`
