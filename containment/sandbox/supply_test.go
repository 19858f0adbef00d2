package sandbox

import (
	"os"
	"testing"
)

func TestSuppliesAreReadOnly(t *testing.T) {
	withBoth(t, func(w *world) {
		for _, dir := range []string{"tmp/run/supplies", "tmp/supplies"} {
			w.write("supplied", dir+"/file")
			w.spec.Supplies = w.path(dir)
			w.prints(inside("cat $B/"+dir+"/file"), "supplied")
			w.refuses(inside("echo x >$B/"+dir+"/file"), inside("echo x >$B/"+dir+"/new"), inside("mv $B/"+dir+" $B/tmp/moved"))
		}
	})
}

func TestSupplied(t *testing.T) {
	withNamespaces(t, func(w *world) {
		w.write("supplied", "tmp/run/supplies/file")
		w.write("real", "out/settings", "home/.agent/state")
		w.prints("ln -s settings $B/out/link", "")
		w.spec.Supplies, w.spec.Supplied, w.spec.State = w.path("tmp/run/supplies"), map[string]string{}, w.paths("home/.agent/state")
		for _, path := range w.paths("out/settings", "out/new/deep/settings", "home/.agent/plugins/one", "root/absent", "tmp/up/ws/absent") {
			w.spec.Supplied[path] = w.path("tmp/run/supplies/file")
		}
		w.prints(inside("cd $B; cat out/link out/new/deep/settings home/.agent/plugins/one"), "supplied\nsupplied\nsupplied")
		// Bubblewrap cannot start where a symlink is a mount.
		w.prints(inside("! grep $B/out/link /proc/self/mountinfo"), "")
		// A directory that the command may write is not frozen to make room.
		w.prints(inside("test ! -e absent; test ! -e $B/root/absent; touch $B/root/new"), "")
		w.refuses(inside("echo x >$B/out/settings"), inside("rm $B/out/link"), inside("touch $B/out/new/x"), inside("touch ~/.agent/plugins/two"))
		w.holds("out/settings", "real")
		for _, path := range w.paths("out/new", "home/.agent/plugins") {
			if _, err := os.Lstat(path); err == nil {
				w.Errorf("%s was left behind", path)
			}
		}
	})
}

func TestNoRoomIsMadeInAnUnlistableDirectory(t *testing.T) {
	withNamespaces(t, func(w *world) {
		w.write("supplied", "tmp/run/supplies/file")
		w.spec.Supplies = w.path("tmp/run/supplies")
		w.spec.Supplied = map[string]string{w.path("out/shut/settings"): w.path("tmp/run/supplies/file")}
		// It is root's, since the sandbox can list any directory of the user's own.
		check(os.Mkdir(w.path("out/shut"), 0o711))
		w.prints(inside("echo ran"), "ran")
	})
}
