package gate

import (
	"testing"

	"guardfs/tests/harness"
)

func TestToolsRedoTheirOwnWork(t *testing.T) {
	harness.Each(t, map[string]string{
		"a viewer on stdin":  `bash -c 'tr a-z A-Z < f > t && mv t f'`,
		"and under dash":     `sh -c 'cat < f; echo mine > f'`,
		"perl's backup":      `perl -i.bak -pe s/o/0/ f && perl -i.bak -pe s/l/1/ f && grep 01 f`,
		"git's own output":   `git config -f x.cfg a.b 1 && git config -f x.cfg a.b 2 && git archive -o o.tar HEAD && git archive -o o.tar HEAD`,
		"git, over a commit": `echo new > "$TMPDIR/theirs" && cp f "$TMPDIR/base" && git merge-file f "$TMPDIR/base" "$TMPDIR/theirs"`,
		"an empty stamp":     `: > stamp; until [ stamp -nt before ]; do sleep 0.01; done`,
	}, func(w *harness.World, job string) {
		w.Write("f", "old\n")
		w.Sh("touch -d 2001-01-01 stamp; touch -d 2002-01-01 before").OK()
		w.Commit()
		w.Session().Sh(job).OK()
	})
}

func TestARewriteDoesNotMakeANeighboursWorkYours(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old\n")
		w.Commit()
		a, b := w.Session(), w.Session()
		b.Sh("cat f; echo theirs >> f").OK()
		a.Sh("sed -i s/old/mine/ f").OK()
		a.Sh("git checkout f")
		w.Holds("f", "mine\ntheirs\n")
		a.Sh("cat f; git checkout -q f").OK()
		w.Holds("f", "old\n")
	})
}
