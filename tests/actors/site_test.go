package actors

import (
	"os"

	"guardfs/tests/harness"
)

// diskMiB is so large that the history never has to give way.
const diskMiB = 4096

// layout says which disks a world has.
type layout struct {
	// fsType is empty for the scratch directory's own disk.
	fsType     string
	subvolumes bool
	// stateApart leaves the history on another disk than the workspace.
	stateApart bool
}

func (l layout) String() string {
	name := l.fsType
	if name == "" {
		return "scratch"
	}
	if l.subvolumes {
		name += "-subvolumes"
	}
	if l.stateApart {
		name += "-state-apart"
	}
	return name
}

type setup struct {
	layout layout
	user   string
}

func setupOf(seed int) setup {
	if os.Geteuid() != 0 {
		return setup{user: "user"}
	}
	l := []layout{{fsType: "ext4"}, {fsType: "btrfs"}, {fsType: "btrfs", subvolumes: true}}[seed%3]
	l.stateApart = seed/3%2 == 1
	return setup{l, []string{"root", "user"}[seed/6%2]}
}

// site is what the rounds of one world share.
type site struct {
	w       *harness.World
	layout  layout
	covered *harness.Coverage
	daemon  harness.Status
	// editor and client run outside guardfs. The client uses the socket.
	editor, client *actor
}

func newSite(w *harness.World, l layout, covered *harness.Coverage) *site {
	if l.fsType != "" {
		disk := w.Disk(l.fsType, diskMiB)
		w.UseWorkspace(disk + "/ws")
		if !l.stateApart {
			w.Setenv("XDG_STATE_HOME", disk+"/state")
		}
	}
	w.Guardfs("run", "--", "true").OK()
	s := &site{w: w, layout: l, covered: covered, daemon: w.Status(), editor: startActor(w, editorName), client: startActor(w, "put")}
	w.Cleanup(func() { s.editor.finish(); s.client.finish() })
	return s
}

func (s *site) play(seeds []int) {
	failures := 0
	for _, seed := range seeds {
		if !newRound(s, seed).play() {
			failures++
		}
		if failures == failuresPerWorld {
			return
		}
	}
}
