package history

import (
	"testing"

	"guardfs/tests/harness"
)

func TestAPowerCutLeavesEachFileOldOrNew(t *testing.T) {
	const (
		files    = "small d/large made"
		makeOld  = "mkdir -p d; echo old > small; seq 50000 > d/large; rm -f made; echo old > gone"
		makeNew  = "echo new > small; seq 2 50001 > d/large; echo new > made; rm gone"
		session  = "guardfs run --gate off -- bash -ec "
		reverted = makeOld + "; " + makeNew + "; " + session + "'" + makeOld + "'"
	)
	type writer struct {
		// prepare leaves the old files, and command writes the new.
		prepare, command string
		// durable is set if the command promises that the new files are on the disk.
		durable, stateApart bool
	}
	cases := map[string]writer{}
	for name, c := range map[string]writer{
		"put":                 {prepare: makeOld, command: session + harness.Quote(putFunction+"echo new | put small; seq 2 50001 | put d/large; echo new | put made")},
		"undo":                {prepare: reverted, command: "guardfs undo"},
		"undo with no daemon": {prepare: reverted + "; guardfs unmount", command: "guardfs undo"},
		"restore":             {prepare: reverted, command: "for f in " + files + "; do guardfs restore $f; done"},
		"apply":               {prepare: makeOld + "; guardfs run --draft a -- bash -ec 'cat small d/large; " + makeNew + "'", command: "guardfs draft apply a", durable: true},
	} {
		cases[name] = c
		c.stateApart = true
		cases[name+", state on another disk"] = c
	}
	eachWithDisks(t, cases, func(w *harness.World, c writer) {
		disk := w.Disk("ext4", 32)
		w.UseWorkspace(disk + "/ws")
		if !c.stateApart {
			w.Setenv("XDG_STATE_HOME", disk+"/state")
		}
		w.Sh(c.prepare + `; cp -r . "$TMPDIR/old"; sync -f .`).Exits(0)
		w.Sh(c.command).OK()
		w.Sh("cat small made; head -1 d/large").Prints("new\nnew\n2\n")

		atOnce := w.AfterPowerCut(disk)
		// Any program's fsync commits the journal, and so the renames, but no other file's data.
		w.Sh("echo x > ../other; sync ../other").OK()
		for _, cut := range []string{w.AfterPowerCut(disk), atOnce} {
			w.Sh(`cd ` + cut + `/ws; for f in ` + files + `; do
				cmp -s $f "$WORKSPACE/$f" || cmp -s $f "$TMPDIR/old/$f" || test ! -e $f -a ! -e "$TMPDIR/old/$f" ||
					echo "$f is neither old nor new: $(wc -c < $f) bytes"
			done`).Prints("")
			if c.durable {
				w.Sh("diff -rq -x '.guardfs-*' . " + cut + "/ws").OK()
			}
		}
	})
}
