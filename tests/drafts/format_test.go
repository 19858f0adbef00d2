package drafts

import (
	_ "embed"
	"testing"

	"guardfs/internal/statepath"
	"guardfs/tests/harness"
)

//go:embed testdata/format1/stored.tar.gz
var format1 string

// installFormat1 gives the world the workspace and the drafts that an earlier guardfs left: see testdata/format1/record.
// The user then changes the last line of some files, so that each needs its stored base for a merge.
func installFormat1(w *harness.World) {
	w.Helper()
	w.Write(w.Temp+"/stored.tar.gz", format1)
	w.Sh(`cd "$TMPDIR"; tar --no-same-owner --warning=no-timestamp --xattrs --xattrs-include='user.*' -xpzf stored.tar.gz
		cp -a ws/. "$WORKSPACE"; (umask 077; mkdir -p "$XDG_STATE_HOME/guardfs/drafts")
		mv drafts/work/held/* drafts/work/held/` + statepath.Key(w.Workspace, "") + `
		mv drafts ` + harness.Quote(statepath.Roster(w.Home+"/.local/state/guardfs", w.Workspace))).OK()
	w.Sh(`sed -i '$s/.*/REAL/' committed edited .env; git commit -qm later committed`).OK()
}

// changedLines prints the lines that either side has changed, and the files that the draft may have removed.
const changedLines = `grep -rxH -e DRAFT -e REAL --exclude-dir=.git . | sort; echo rem* remade/* out/*; `

func TestADraftInFormat1OpensWhole(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		installFormat1(w)
		holdsDrafts(w, 2)
		const (
			removals    = "remade remade/new out/kept\n"
			uncommitted = " M edited\n D remade/old\n D removed\nM  staged\n?? remade/new\n"
		)
		in(w, "work", changedLines+state).
			Prints("./.env:DRAFT\n./committed:DRAFT\n./edited:DRAFT\n./remade/new:DRAFT\n./staged:DRAFT\n" + removals + "mine Agent\n" + uncommitted)

		apply(w, "work").OK()
		w.Sh(changedLines + state).Prints("./.env:DRAFT\n./.env:REAL\n./committed:DRAFT\n./committed:REAL\n./disputed:REAL\n./edited:DRAFT\n./edited:REAL\n" +
			"./remade/new:DRAFT\n./staged:DRAFT\n" + removals + "mine Agent\nlater Test\ntheirs User\n" + uncommitted)
		w.Sh("cat .envrc; guardfs held diff > /dev/null; guardfs held apply > /dev/null; cat .envrc").Prints("old\nheld\n")
	})
}

func TestAnUpdatedDraftInFormat1KeepsItsConflict(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		installFormat1(w)
		conflicts(w, "updated", "disputed is not resolved yet")
		in(w, "updated", `sed -i '/^[<=>]/d' disputed; git commit -qam resolved`, "--gate", "off").Exits(0)
		apply(w, "updated").OK()
		w.Sh("head -2 disputed; " + state).Prints("REAL\nDRAFT\nresolved Test\nlater Test\ntheirs User\n M edited\n")
	})
}
