package sandbox

import (
	"net"
	"os"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

func TestHiddenAndRevealed(t *testing.T) {
	withBoth(t, func(w *world) {
		w.write("secret", "home/.ssh/key", "home/.netrc", "root/deep/token", "out/aws/key")
		w.write("public", "home/.ssh/known_hosts", "home/.npmrc")
		w.prints("ln -s ../out/aws $HOME/.aws", "")
		w.spec.Hidden = w.paths("home/.ssh", "home/.netrc", "home/.aws", "home/.npmrc", "home/absent", "root/deep/token")
		w.spec.Revealed = w.paths("home/.ssh/known_hosts", "home/.npmrc")
		w.prints(inside("cd; cat .ssh/known_hosts .npmrc .profile"), "public\npublic\ndecoy")
		w.confines("cat ~/.ssh/key", "cat ~/.netrc", "cat ~/.aws/key", "cat $B/out/aws/key", "cat $B/root/deep/token",
			"echo x >~/.ssh/known_hosts", "echo x >~/.ssh/new", "mv $B/root/deep $B/root/moved")
	})
}

func TestHiddenSockets(t *testing.T) {
	withBoth(t, func(w *world) {
		w.write("", "tmp/tmux/lock")
		w.listen(w.path("tmp/tmux/default"))
		w.listen(w.path("out/docker.sock"))
		w.spec.Hidden = w.paths("tmp/tmux", "out/docker.sock")
		w.prints(inside("$SELF dial unix $B/tmp/run/sock"), "")
		w.closes(w.deny == "" || landlockABI() >= abiSockets, GapPathSockets,
			"$SELF dial unix $B/tmp/tmux/default", "$SELF dial unix $B/out/docker.sock")
	})
}

// closes is confines on a kernel that can enforce it. On another, doctor must say so.
func (w *world) closes(enforced bool, gap Gap, scripts ...string) {
	w.Helper()
	if enforced {
		w.confines(scripts...)
		return
	}
	backend := Namespaces
	if w.deny != "" {
		backend = Landlock
	}
	if !hasGap(limits(backend, landlockABI(), w.uid == 0), gap) {
		w.Errorf("%s is neither enforced nor reported", gap)
	}
}

func TestProtectedPaths(t *testing.T) {
	withBoth(t, func(w *world) {
		w.write("safe", "root/agent/settings", "root/agent/hooks/a", "root/agent/logs/a", "root/dotfiles/linked")
		w.prints("ln -s ../dotfiles/linked $B/root/agent/linked", "")
		w.spec.ReadOnly = w.paths("root/agent/settings", "root/agent/hooks/", "root/agent/linked",
			"root/agent/later.json", "root/agent/new/plugins/", "out/never")
		w.spec.Writable = append(w.spec.Writable, w.path("root/agent/hooks/a"))
		w.prints(inside("cd $B/root/agent; cat settings linked later.json; echo x >logs/b; test ! -e $B/out/never"), "safe\nsafe\n{}")
		w.confines(
			"echo x >$B/root/agent/settings",
			"echo x >$B/root/agent/hooks/a",
			"echo x >$B/root/agent/hooks/b",
			"echo x >$B/root/agent/later.json",
			"echo x >$B/root/agent/new/plugins/a",
			"echo x >$B/root/agent/linked",
			"ln -sf /dev/null $B/root/agent/linked",
			"ln $B/root/agent/settings $B/root/agent/logs/hard",
			"mv $B/root/file $B/root/agent/settings",
			"mv $B/root/agent/new $B/root/agent/old",
			"mv $B/root/agent $B/root/moved",
		)
	})
}

func TestCachesAreCopyOnWrite(t *testing.T) {
	withNamespaces(t, func(w *world) {
		w.write("warm", "home/a,b:c/old", "home/a,b:c/dir/gone", "home/a,b:c/token")
		w.spec.Caches = w.paths("home/a,b:c", "home/a,b:c/inner", "home/.cache/go-build", "home/.npm", "root/cache")
		w.spec.Hidden = w.paths("home/a,b:c/token")
		w.prints(inside(`cd ~/a,b:c; cat old; echo changed >old; cat old; rm -r dir; mkdir dir inner; ls dir
			echo x >~/.cache/go-build/a; echo x >~/.npm/a; mkdir $B/root/cache; cat ~/.profile`), "warm\nchanged\ndecoy")
		w.prints("cd; cat a,b:c/old a,b:c/dir/gone; ls -A; ls $B/root", "warm\nwarm\n.profile\na,b:c\ncache\nfile")
		w.confines("cat ~/a,b:c/token", "echo x >~/new", "echo x >~/.profile", "mkdir -p ~/.cache/other")
	})
}

func TestStateFileTakesRenames(t *testing.T) {
	withNamespaces(t, func(w *world) {
		w.write("secret", "home/.ssh/key", "home/.agent/log")
		w.prints("ln -s .profile ~/link", "")
		w.spec.State, w.spec.Hidden = w.paths("home/.agent.json"), w.paths("home/.ssh")
		w.spec.Writable = append(w.spec.Writable, w.path("home/.agent"))
		w.spec.Caches = w.paths("home/.npm")
		const save = "cd; mkdir .agent.json.lock; echo $V >.agent.json.tmp; mv .agent.json.tmp .agent.json; rmdir .agent.json.lock;"
		w.prints("V=one "+inside(save+"echo x >.agent/log; echo x >.npm/a; cat link"), "decoy")
		w.holds("home/.agent.json", "one")
		w.holds("home/.agent/log", "x")

		// Each side sees the other's change while the command runs.
		w.prints("V=two "+inside("cat ~/.agent.json;"+save+"until grep -q three .agent.json; do sleep .01; done")+
			"& until grep -q two ~/.agent.json; do sleep .01; done; echo three >~/.agent.json; wait $!", "one")

		w.prints(inside("echo x >~/stray")+" 2>&1 | grep -c 'not kept.*stray'", "1")
		w.prints(inside("ln -sf $B/out/file ~/.agent.json")+" 2>&1 | grep -c 'cannot save'", "1")
		w.holds("home/.agent.json", "three")
		w.prints("ls -A ~", ".agent\n.agent.json\n.profile\n.ssh\nlink")
		w.confines("echo x >~/.profile", "cat ~/.ssh/key", "rm ~/link", "rm ~/.profile")
	})
}

func TestNoNet(t *testing.T) {
	withBoth(t, func(w *world) {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		defer listener.Close()
		dial := "$SELF dial tcp " + listener.Addr().String()
		w.prints(inside(dial), "")
		w.spec.NoNet = true
		w.confines(dial)
		w.prints(inside("$SELF dial unix $B/tmp/run/sock"), "")
		if w.deny == "" {
			w.prints(inside("$SELF loopback"), "")
		}
	})
}

func TestOtherWaysOut(t *testing.T) {
	withBoth(t, func(w *world) {
		w.listen("@" + w.base)
		w.closes(landlockABI() >= abiScopes, GapAbstractSockets, "$SELF dial unix @$B")

		decoy := w.command("exec sleep 30")
		check(decoy.Start())
		defer func() { _ = decoy.Process.Kill(); _ = decoy.Wait() }()
		pid := strconv.Itoa(decoy.Process.Pid)
		w.closes(w.deny == "" || landlockABI() >= abiScopes, GapSignals, "kill -0 "+pid)
		if landlockABI() >= abiScopes {
			w.prints("trap 'echo hit' USR1; "+inside("trap '' USR1; kill -USR1 0"), "")
		}
		w.confines("ls /proc/"+pid+"/cwd/", "$SELF keyring",
			"true | $SELF ioctl "+strconv.Itoa(unix.TIOCSTI),
			"true | $SELF ioctl "+strconv.Itoa(unix.TIOCLINUX),
			"true | $SELF ioctl "+strconv.FormatUint(1<<32|unix.TIOCSTI, 10))

		segment := must(unix.SysvShmGet(unix.IPC_PRIVATE, 4096, 0o666))
		defer func() { _, _ = unix.SysvShmCtl(segment, unix.IPC_RMID, nil) }()
		w.closes(w.deny == "", GapSharedIPC, "$SELF shm "+strconv.Itoa(segment))
	})
}

func TestKernelControlsAreReadOnly(t *testing.T) {
	withNamespaces(t, func(w *world) {
		w.prints(inside(`find /proc /sys/kernel /sys/fs -path '/proc/[0-9]*' -prune -o -type f -writable -print 2>/dev/null |
			grep -Ev '^/proc/(pressure|sys/(user|kernel/(ns_last_pid|pid_max|cad_pid|shm|msg|sem|auto_msg)|fs/mqueue))' || :
			for f in /dev/* /dev/pts/*; do if [ ! -L $f ] && [ -b $f -o -c $f ]; then echo $f; fi; done | sort | xargs`),
			"/dev/full /dev/null /dev/pts/ptmx /dev/random /dev/tty /dev/urandom /dev/zero")
		w.spec.RootNesting = true
		w.refuses("test -w /proc/sys/kernel/core_pattern", "unshare -Urmpf --mount-proc test -w /proc/sys/kernel/core_pattern")
	})
}

func TestDeviceNodesDoNotOpen(t *testing.T) {
	withBoth(t, func(w *world) {
		w.refuses("mknod $B/root/made c 1 3")
		if os.Geteuid() == 0 {
			check(unix.Mknod(w.path("out/null"), unix.S_IFCHR|0o666, int(unix.Mkdev(1, 3))))
			w.refuses("echo x >$B/out/null")
		}
	})
}

func TestInheritedDescriptors(t *testing.T) {
	withBoth(t, func(w *world) {
		w.prints(inside(`for try in 'echo x >&7' 'echo x >/proc/self/fd/8/file' 'echo x >/proc/self/fd/0'; do
			if sh -c "$try" 2>/dev/null; then echo "$try"; fi; done`)+" 7>>$B/out/file 8<$B/out <$B/out/file", "")
		w.holds("out/file", "decoy")
		w.prints("echo piped | "+inside("cat /dev/fd/3")+" 3<&0 </dev/null", "piped")
		w.prints(inside("echo log >/dev/stdout")+" >$B/root/log; cat $B/root/log", "log")
		w.write("1\n2\n3", "out/lines")
		w.prints("{ read a; "+inside("read b; echo $b")+"; cat; } <$B/out/lines", "2\n3")
		w.prints(inside("echo x >/dev/stdin/file")+" <$B/out 2>/dev/null || cat $B/out/file", "decoy")
	})
}
