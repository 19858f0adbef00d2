package containment

import (
	"slices"
	"syscall"
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

// mounter makes a plain mount and returns the mountpoint.
type mounter func(w *harness.World, flags ...string) string

var mounters = map[string]mounter{
	"separate": (*harness.World).Mount,
	"in place": (*harness.World).MountInPlace,
}

func TestAPlainMountHasOneSessionForEachPOSIXSession(t *testing.T) {
	harness.Each(t, mounters, func(w *harness.World, mount mounter) {
		w.Write("f", old)
		dir := mount(w)
		a, b := w.Terminal(dir), w.Terminal(dir)
		a.Sh("cat f").Prints(old)
		w.Untouched("f", func() {
			b.Sh("echo theirs > f").Refused(gate.NotObserved, "f")
			a.Sh("setsid -w sh -c 'echo mine > f'").Refused(gate.NotObserved, "f")
		})
		b.Sh("cat f; echo theirs > f").Prints(old)
		w.Untouched("f", func() { a.Sh("echo mine > f").Refused(gate.StaleVersion, "f") })
		a.Sh("cat f").Prints("theirs\n")
		a.Sh("echo mine > f").OK()
		w.Holds("f", mine)
	})
}

func TestAReadOnlyPlainMount(t *testing.T) {
	harness.Each(t, mounters, func(w *harness.World, mount mounter) {
		s := w.Terminal(mount(w, "--mode", "read-only"))
		cannotChange(w, s, ".")
		// A plain mount governs itself alone.
		canCreate(w, s, w.Outside)
	})
}

func TestAWritableSubtreeOfAPlainMount(t *testing.T) {
	harness.Each(t, mounters, func(w *harness.World, mount mounter) {
		w.Mkdir("src")
		checkSubtree(w, w.Terminal(mount(w, "--mode", "read-only", "--writable", "src")))
	})
}

func TestTheGateModesOfAPlainMount(t *testing.T) {
	harness.Each(t, map[string]gate.Mode{"warn": gate.Warn, "off": gate.Off}, func(w *harness.World, mode gate.Mode) {
		w.Write("f", old)
		r := w.Terminal(w.Mount("--gate", string(mode))).Sh("echo mine > f")
		if mode == gate.Warn {
			r.Exits(0).Explains(gate.NotObserved, "f")
		} else {
			r.OK()
		}
		w.Holds("f", mine)
	})
}

func TestRunJoinsAPlainMount(t *testing.T) {
	harness.Each(t, mounters, func(w *harness.World, mount mounter) {
		w.Write("f", old)
		person := w.Terminal(mount(w))
		daemon := w.Status().PID
		agent := w.Session("--session", "agent")
		agent.Sh("setsid -w cat f").Prints(old)
		person.Sh("cat f").Prints(old)
		agent.Sh("setsid -w sh -c 'echo mine > f'").OK()
		person.Sh("echo theirs > f").Refused(gate.StaleVersion, "f").Says(`"agent"`)
		w.Holds("f", mine)
		cannotCreate(w, agent, w.Outside)
		if now := w.Status().PID; now != daemon {
			w.Errorf("daemon %d gave way to %d", daemon, now)
		}
	})
}

func TestARunKeepsItsOwnModeOnAPlainMount(t *testing.T) {
	harness.Each(t, mounters, func(w *harness.World, mount mounter) {
		dir := mount(w)
		reader := w.Session("--mode", "read-only")
		cannotCreate(w, reader, ".")
		reader.Sh("echo mine > " + dir + "/new").FailsWith(syscall.EROFS)
		w.Lacks("new")
		canCreate(w, w.Terminal(dir), ".")
	})
}

func TestUnmountLeavesTheFiles(t *testing.T) {
	harness.Each(t, mounters, func(w *harness.World, mount mounter) {
		dir := mount(w)
		s := w.Terminal(dir)
		s.Sh("echo mine > f").OK()
		s.End()
		if !slices.Contains(w.Mounts(), dir) {
			w.Fatalf("%s is not among the mounts %q", dir, w.Mounts())
		}
		w.Sh("cd /; guardfs unmount " + dir).OK()
		if mounts := w.Mounts(); len(mounts) != 0 {
			w.Fatalf("still mounted: %q", mounts)
		}
		w.Sh("ls -A; cat f").Prints("f\n" + mine)
	})
}
