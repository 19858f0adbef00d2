package sandbox

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"guardfs/containment"
)

func TestMountCoversWorkspace(t *testing.T) {
	withNamespaces(t, func(w *world) {
		for _, w.spec.Mode = range []containment.Mode{containment.ReadOnly, containment.WorkspaceWrite, containment.FullAccess} {
			w.prints("cd sub; "+inside("pwd -P; id -u; cat file; echo "+string(w.spec.Mode)+" >../file"),
				w.path("tmp/up/ws/sub")+"\n"+strconv.Itoa(w.uid)+"\nmirror")
			w.holds("tmp/run/mnt/file", string(w.spec.Mode))
			w.holds("tmp/up/ws/file", "real")
		}
	})
}

func TestWritableRoots(t *testing.T) {
	withBoth(t, func(w *world) {
		w.write("old", "home/single")
		w.spec.Writable = append(w.spec.Writable, w.path("home/single"), w.path("missing"), w.path("tmp/up/ws/sub"))
		w.prints(inside(`echo new >$B/home/single; mkdir $B/root/d; echo new >$B/root/a; ln $B/root/a $B/root/d/b
			rm $(mktemp); echo new >sub/file; echo >/dev/null`), "")
		w.holds("home/single", "new")
		w.holds("root/d/b", "new")
		w.holds("tmp/run/mnt/sub/file", "new")
		w.holds("tmp/up/ws/sub/file", "real")
		w.prints("ls $B/tmp", "run\nup")
	})
}

func TestWritesOutsideFail(t *testing.T) {
	withBoth(t, func(w *world) {
		w.confines(
			"echo x >$B/out/file",
			"echo x >$B/out/new",
			"truncate -s0 $B/out/file",
			"echo x >$B/root/../out/file",
			"ln -sf $B/out/file link; echo x >link",
			"ln -sfn $B/out dir; echo x >dir/made",
			"echo x >$B/root-sibling/file",
			"ln $B/out/file $B/root/hard",
			"echo x >/proc/self/root$B/out/file",
			"echo x >$B/tmp/run/other/file",
			"mv $B/tmp/up $B/tmp/moved; mv $B/tmp/moved $B/tmp/up",
			"mv $B/tmp/run $B/tmp/moved; mv $B/tmp/moved $B/tmp/run",
			"rm $B/home/.profile",
		)
	})
}

func TestRealDirectoryIsOutOfReach(t *testing.T) {
	withBoth(t, func(w *world) {
		w.prints(inside(`for f in $B/tmp/up/ws/file /proc/$PPID/cwd/file /proc/$PPID/root$B/tmp/up/ws/file; do
			(echo x >$f) 2>/dev/null || :; done`), "")
		w.prints(`export OUTER=$$; `+inside(`if (echo x >/proc/$OUTER/cwd/file) 2>/dev/null; then echo written; fi`), "")
		w.holds("tmp/up/ws/file", "real")
		w.refuses("ls /proc/$PPID/root/", "ls /proc/$PPID/cwd/", "head -c1 /proc/$PPID/exe", "true </proc/$PPID/mem",
			"true </proc/$PPID/fd/0", "ls /proc/$PPID/task/*/root/")
	})
}

func TestOtherBindMounts(t *testing.T) {
	withBoth(t, func(w *world) {
		w.write("secret", "home/.ssh/key")
		w.spec.Hidden = w.paths("home/.ssh")
		w.prints("mkdir $B/root/whole $B/root/part $B/root/above $B/root/home", "")
		w.prints("unshare -Urm sh -ec "+shellQuote(`
			mount --bind . $B/root/whole; mount --bind sub $B/root/part; mount --bind $B/tmp $B/root/above; mount --bind $B/home $B/root/home
			`+inside(`cd $B/root; for f in whole/file part/file above/up/ws/file above/run/other/file; do
				if (echo x >$f) 2>/dev/null; then echo $f; fi; done; cat home/.ssh/key 2>/dev/null || :`)), "")
		w.holds("tmp/up/ws/file", "real")
		w.holds("tmp/up/ws/sub/file", "real")
	})
}

func TestMountsAreLocked(t *testing.T) {
	withNamespaces(t, func(w *world) {
		w.prints(inside("grep -E '^(Cap|NoNew)' /proc/self/status | cut -f2 | sort -u"), "0000000000000000\n1")
		w.refuses("mount -o remount,bind,rw /", "umount -l $PWD")
		w.spec.RootNesting = true
		w.prints(inside("unshare -Urm mount -t tmpfs own $B/out"), "")
		w.refuses("unshare -Urm mount -o remount,bind,rw $(stat -c%m $B/out)", "unshare -Urm umount -l $PWD",
			"unshare -Urm umount -l $B/tmp/run", "unshare -Urm mount --bind $B/tmp/up $B/out")
	})
}

func TestMountsDoNotPropagate(t *testing.T) {
	withNamespaces(t, func(w *world) {
		w.prints("mkfifo $B/root/go; unshare -Urm --propagation shared sh -ec "+shellQuote(
			inside("echo >$B/root/go; cat $B/root/go >/dev/null; cat $B/out/file")+
				"& cat $B/root/go >/dev/null; cat file; mount -t tmpfs late $B/out; echo >$B/root/go; wait"), "real\ndecoy")
	})
}

func TestOrdinaryToolsWork(t *testing.T) {
	withNamespaces(t, func(w *world) {
		w.spec.RootNesting = true
		name := "/dev/shm/" + strings.ReplaceAll(w.base, "/", "-")
		w.prints(inside("script -qec tty /dev/null; echo x >"+name)+"; test ! -e "+name, "/dev/pts/0")
		bwrap := "bwrap --unshare-all --unshare-user --ro-bind / / --dev /dev "
		if w.uid != 0 {
			bwrap += "--proc /proc "
		}
		w.prints(inside(bwrap+"cat file"), "mirror")
	})
}

func TestRuntimeIsMasked(t *testing.T) {
	withNamespaces(t, func(w *world) {
		w.listen(w.path("tmp/run/other/sock"))
		w.prints(inside("ls $B/tmp/run; $SELF dial unix $B/tmp/run/sock"), "sock")
		w.confines("$SELF dial unix $B/tmp/run/other/sock", "rm $B/tmp/run/sock")
	})
}

func TestOwnMountpointStaysUsable(t *testing.T) {
	withBoth(t, func(w *world) {
		w.write("own", "home/mnt/file")
		w.spec.Workspaces[0].Mount = w.path("home/mnt")
		w.prints(inside("echo a >>file; echo b >>$B/home/mnt/file"), "")
		w.holds("home/mnt/file", "own\na\nb")
	})
}

func TestFullAccess(t *testing.T) {
	withBoth(t, func(w *world) {
		w.spec.Mode = containment.FullAccess
		want, _ := w.run("grep CapEff /proc/self/status")
		w.prints("exec 5>$B/out/five; export OUTER=$$; "+
			inside("grep CapEff /proc/self/status; cat file; echo x >$B/out/file; echo x >&5; kill -0 $OUTER"), want+"\nmirror")
		w.holds("out/file", "x")
	})
}

func TestMountInPlace(t *testing.T) {
	withBoth(t, func(w *world) {
		w.spec.Workspaces[0].Mount = w.spec.Workspaces[0].Dir
		w.prints(inside("echo through >file"), "")
		w.refuses("echo x >$B/out/file")
		w.spec.Mode = containment.FullAccess
		w.prints(inside("cat file; echo x >$B/out/file"), "through")
	})
}

func TestWholeTreeWritable(t *testing.T) {
	withBoth(t, func(w *world) {
		w.spec.Writable = []string{"/"}
		w.prints(inside("echo x >$B/out/file; echo x >file"), "")
		w.holds("tmp/up/ws/file", "real")
		w.refuses("echo x >$B/tmp/run/other/file", "mv $B/tmp $B/moved")
	})
}

func TestMissingMountRunsNothing(t *testing.T) {
	withBoth(t, func(w *world) {
		w.spec.Workspaces[0].Mount = w.path("tmp/run/gone")
		if got, status := w.run("$RUN echo ran"); status != 125 || !strings.HasPrefix(got, "guardfs: the mount at") {
			w.Errorf("status %d: %s", status, got)
		}
	})
}

// serveFUSE replaces the stand-in with a real mount that only w's user may use.
func (w *world) serveFUSE() {
	daemon := exec.Command(self, "as", "fuse", w.spec.Workspaces[0].Dir, w.spec.Workspaces[0].Mount, strconv.Itoa(w.uid))
	stdin, stdout := must(daemon.StdinPipe()), must(daemon.StdoutPipe())
	daemon.Stderr = os.Stderr
	check(daemon.Start())
	w.Cleanup(func() {
		stdin.Close()
		check(daemon.Wait())
	})
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		w.Fatal("cannot mount")
	}
}

func TestRunInsideRunOnlyNarrows(t *testing.T) {
	withNamespaces(t, func(w *world) {
		w.write("warm", "home/.cargo/crate", "home/.cargo/token")
		w.serveFUSE()
		w.spec.Caches, w.spec.Hidden = w.paths("home/.cargo", "home/.npm"), w.paths("home/.cargo/token")
		w.spec.State = w.paths("home/.agent.json")
		inner := w.spec
		inner.Writable = w.paths("tmp", "out")
		nested := func(script string) string {
			return "SPEC=" + shellQuote(string(must(json.Marshal(inner)))) + " " + inside(script)
		}
		w.prints(inside(nested("stat -fc%T .; id -u; echo nested >file; ln file sub/link; $SELF dial unix $B/tmp/run/sock")),
			"fuseblk\n"+strconv.Itoa(w.uid))
		w.holds("tmp/up/ws/sub/link", "nested")
		w.prints(inside(nested("cat; echo x >>~/.cargo/crate; echo x >~/.npm/a; cat ~/.cargo/crate"))+" <$B/out/file", "decoy\nwarm\nx")
		w.refuses(nested("echo x >$B/out/file"), nested("echo x >$B/root/file"))
		inner.Mode = containment.FullAccess
		w.prints(inside(nested("cat file")), "nested")
		w.refuses(nested("echo x >$B/out/file"))
	})
}

func TestBackendChoiceOnThisMachine(t *testing.T) {
	for deny, want := range map[string]string{"nothing": "namespaces true false", "userns": "landlock true true", "mount": "landlock true true"} {
		forUsers(t, deny, func(w *world) {
			w.prints("$SELF deny "+deny+" $SELF probe", want)
			w.prints(inside("cat file"), "mirror")
			w.refuses("echo x >$B/out/file")
		})
	}
	forUsers(t, "userns,landlock", func(w *world) {
		if got, status := w.run("$RUN echo ran"); status != 125 || !strings.HasPrefix(got, "guardfs: no sandbox is possible") {
			w.Errorf("status %d: %s", status, got)
		}
	})
}
