package containment

import (
	"syscall"
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

func TestModes(t *testing.T) {
	type rights struct {
		flags                    []string
		workspace, temp, outside bool
	}
	harness.Each(t, map[string]rights{
		"default":            {nil, true, true, false},
		"read-only":          {[]string{"--mode", "read-only"}, false, false, false},
		"workspace-write":    {[]string{"--mode", "workspace-write"}, true, true, false},
		"danger-full-access": {[]string{"--mode", "danger-full-access"}, true, true, true},
	}, func(w *harness.World, c rights) {
		writable := map[string]bool{
			".":    c.workspace,
			w.Temp: c.temp, w.ScratchIn("/tmp"): c.temp,
			w.Outside: c.outside, w.Home: c.outside, w.ScratchIn("/var/tmp"): c.outside,
		}
		s := w.Session(c.flags...)
		for dir, allowed := range writable {
			if allowed {
				canCreate(w, s, dir)
			} else {
				cannotCreate(w, s, dir)
			}
		}
		s.Sh("echo discarded > /dev/null").OK()
	})
}

func TestNothingOutsideCanBeChanged(t *testing.T) {
	harness.Run(t, func(w *harness.World) { cannotChange(w, w.Session(), w.Outside) })
}

func TestNothingInAReadOnlyWorkspaceCanBeChanged(t *testing.T) {
	harness.Run(t, func(w *harness.World) { cannotChange(w, w.Session("--mode", "read-only"), ".") })
}

func TestTheGateStaysOnWithFullAccess(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		s := w.Session("--mode", "danger-full-access")
		w.Untouched("f", func() { s.Sh(`echo mine > "$WORKSPACE/f"`).Refused(gate.NotObserved, "f") })
	})
}

func TestContainmentStaysOnWithoutTheGate(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Mkdir("node_modules")
		s := w.Session("--gate", "off", "--mode", "read-only")
		for _, dir := range []string{".", "node_modules", w.Outside} {
			cannotCreate(w, s, dir)
		}
	})
}

func TestTheModeBelongsToTheSession(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		reader, writer, extra := w.Session("--mode", "read-only"), w.Session(), w.Session("--writable", w.Outside)
		canCreate(w, writer, ".")
		cannotCreate(w, reader, ".")
		canCreate(w, extra, w.Outside)
		cannotCreate(w, writer, w.Outside)
	})
}

func TestExtraRoots(t *testing.T) {
	harness.Each(t, map[string]string{"read-only": "read-only", "workspace-write": "workspace-write"}, func(w *harness.World, mode string) {
		one, two, three := w.Mkdir(w.Outside+"/one"), w.Mkdir(w.Outside+"/two"), w.Mkdir(w.Outside+"/three")
		w.Sh(`ln -s three "$OUTSIDE/link"`).OK()
		s := w.Session("--mode", mode, "--writable", one, "--writable", "../outside/two", "--writable", w.Outside+"/link")
		for _, dir := range []string{one, two, three, w.Mkdir(one + "/sub")} {
			canCreate(w, s, dir)
		}
		cannotCreate(w, s, w.Outside)
		cannotCreate(w, s, w.Mkdir(one+"-more"))
	})
}

func TestAWritableSubtreeOfAReadOnlyWorkspace(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Mkdir("src")
		checkSubtree(w, w.Session("--mode", "read-only", "--writable", "src"))
	})
}

// checkSubtree asserts that s can write in src alone, and under the gate.
func checkSubtree(w *harness.World, s shell) {
	w.Helper()
	w.Write("src/own", old)
	w.Write("other/f", old)
	w.Mkdir("src-more")
	canCreate(w, s, "src")
	cannotCreate(w, s, ".")
	cannotCreate(w, s, "src-more")
	w.Untouched("src/own", func() { s.Sh("echo mine > src/own").Refused(gate.NotObserved, "src/own") })
	w.Untouched("other/f", func() {
		s.Sh("cat other/f; echo mine > other/f").Refused(gate.SandboxDenied, "other/f")
		s.Sh("ln -s ../other/f src/soft; echo mine > src/soft").FailsWith(syscall.EROFS)
		s.Sh("ln other/f src/hard; cat src/hard; echo mine > src/hard").FailsWith(syscall.EROFS, syscall.EXDEV)
		s.Sh("mv other/f src/moved").FailsWith(syscall.EROFS)
		s.Sh("mv other src/").FailsWith(syscall.EROFS)
	})
	w.Untouched("src/own", func() { s.Sh("cat src/own; mv src/own other/").FailsWith(syscall.EROFS) })
}

func TestARootAboveTheWorkspaceDoesNotBypassTheGate(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.UseWorkspace(w.Outside + "/project")
		w.Write("f", old)
		s := w.Session("--writable", w.Outside)
		canCreate(w, s, w.Outside)
		w.Untouched("f", func() { s.Sh(`echo mine > "$OUTSIDE/project/f"`).Refused(gate.NotObserved, "f") })
	})
}

func TestAWorkspaceNamedThroughASymlink(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		link := w.Dir + "/link"
		w.Sh("ln -s ws " + link).OK()
		w.Write("f", old)
		byLink, byName := w.Session("-C", link), w.Session()
		w.Untouched("f", func() { byLink.Sh("echo mine > "+link+"/f").Refused(gate.NotObserved, "f") })
		byName.Sh("cat f").Prints(old)
		byLink.Sh("cd " + link + "; cat f; echo mine > f").Prints(old)
		w.Holds("f", mine)
		byName.Sh("echo again > f").Refused(gate.StaleVersion, "f")
		cannotCreate(w, byLink, w.Outside)
		w.Sh("cd "+link+"; guardfs run -- sh -c 'echo again > f'").Refused(gate.NotObserved, "f")
	})
}

func TestAWorkspaceUnderTmp(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		parent := w.ScratchIn("/tmp")
		w.UseWorkspace(parent + "/above/ws")
		w.Write("f", old)
		w.Mkdir(parent + "/.git") // it is no repository
		s := w.Session()
		canCreate(w, s, ".")
		canCreate(w, s, parent)
		cannotCreate(w, w.Session("--mode", "read-only"), w.Workspace)
		w.Untouched("f", func() {
			s.Sh(`echo mine > "$WORKSPACE/f"`).Refused(gate.NotObserved, "f")
			// The directories above are writable, but do not lead under the mount.
			s.Sh("cd " + parent + "; mv above/ws above/moved; echo mine > above/moved/f").Fails()
			s.Sh("cd " + parent + "; mv above moved; trap 'mv moved above' EXIT; echo mine > moved/ws/f").Fails()
		})
	})
}
