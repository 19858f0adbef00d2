package drafts

import (
	"testing"

	"guardfs/tests/harness"
)

func TestARealChmodSurvives(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("echo old | tee edited both later > /dev/null; chmod 644 *").OK()
		in(w, "a", "sed -i s/old/new/ edited later; chmod u+x both").OK()
		w.Sh("chmod go-r edited both").OK()
		for _, flags := range [][]string{{"--skip", "later"}, nil} {
			apply(w, "a", flags...).OK()
			w.Sh("stat -c %a edited both").Prints("600\n700\n")
		}
	})
}

func TestAChmodDoesNotReachALinkOutside(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh(`echo decoy > "$OUTSIDE/f"; chmod 600 "$OUTSIDE/f"; ln "$OUTSIDE/f" f`).OK()
		in(w, "a", "chmod 666 f").OK()
		apply(w, "a").OK()
		w.Sh(`stat -c %a "$OUTSIDE/f" f; cat f`).Prints("600\n666\ndecoy\n")
	})
}

func TestDiffNamesWhatNoPatchShows(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("mkdir dir gone; touch file script tool; chmod +x tool").OK()
		in(w, "a", "chmod 777 dir; chmod 666 file; chmod u+s tool; mkfifo fifo; mkdir empty; rmdir gone; chmod +x script; mkdir new; touch new/f").OK()
		w.Guardfs("draft", "diff", "a").Exits(0).Says(`no patch shows: dir, empty, fifo, file, gone, tool\.`)
	})
}

func TestAFileThatASocketReplacedIsRemoved(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old\n")
		in(w, "a", `rm f; python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("f")'`).OK()
		apply(w, "a").OK()
		w.Lacks("f")
	})
}

func TestADirectoryThatMustStayKeepsAFileFromItsName(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("d/g", "old\n")
		in(w, "a", "rm -r d; echo draft > d").OK()
		w.Write("d/f.o", "real\n")
		apply(w, "a").Exits(1).Says("d is a directory with new files in it").Says("nothing was applied")
		w.Sh("cat d/*").Prints("real\nold\n")
	})
}

func TestARealChmodFollowsAMove(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		project(w)
		in(w, "a", "mv f moved").OK()
		w.Sh("chmod +x f").OK()
		apply(w, "a").OK()
		w.Sh("test ! -e f; stat -c %a moved").Prints("755\n")
	})
}
