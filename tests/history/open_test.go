package history

import (
	"strings"
	"testing"

	"guardfs/tests/harness"
)

const openForWriting = " is left as it is: .*open for writing"

func TestAFileThatIsOpenForWritingIsLeft(t *testing.T) {
	const edit = "sed -i s/old/new/ f"
	type revert struct{ session, command string }
	withAndWithoutDaemon(t, map[string]revert{
		"undo":               {edit, "undo --session a"},
		"forced undo":        {edit, "undo --session a --force"},
		"restore":            {edit, "restore f"},
		"undo of a write":    {"cat f; echo new > f", "undo --session a"},
		"undo of a creation": {"rm f; echo new > f", "undo --session a"},
	}, func(w *harness.World, c revert, pause func()) {
		w.Write("f", "old\n")
		run(w, c.session, "--session", "a").OK()
		pause()
		server := w.Terminal(w.Workspace)
		server.Eval("exec 7>> f 8< f").OK()
		w.Untouched("f", func() { w.Guardfs(strings.Fields(c.command)...).Exits(1).Says("f" + openForWriting) })
		noTemporaryNames(w)
		// A reader is no obstacle.
		server.Eval("exec 7>&-").OK()
		w.Guardfs(strings.Fields(c.command)...).OK()
		w.Holds("f", "old\n")
	})
}

func TestUndoLeavesANewFileThatIsBeingWrittenAndUndoesTheRest(t *testing.T) {
	const mapping = `import ctypes; fd = os.open("f", os.O_RDWR); mmap = ctypes.CDLL(None).mmap; mmap.restype = ctypes.c_void_p
page = mmap(None, ctypes.c_size_t(4), 3, 1, fd, ctypes.c_long(0)); os.close(fd)`
	type writer struct{ open, write string }
	harness.Each(t, map[string]writer{
		"by descriptor": {`fd = os.open("f", os.O_RDWR)`, `os.write(fd, b"NEW"); os.close(fd)`},
		"by mapping":    {mapping, `ctypes.memmove(page, b"NEW", 3)`},
	}, func(w *harness.World, c writer) {
		run(w, "echo new | tee f g", "--session", "a").OK()
		other := w.Python()
		other.Eval(`open("f").read(); ` + c.open).OK()
		w.Guardfs("undo", "--session", "a", "--force").Exits(1).Says("f" + openForWriting)
		w.Lacks("g")
		other.Eval(c.write).OK()
		other.End().OK()
		w.Eventually("the later write", func() bool { return w.Read("f") == "NEW\n" })
	})
}

func TestALiveDatabaseIsLeftWithItsJournal(t *testing.T) {
	type database struct{ mode, insert, journal string }
	withAndWithoutDaemon(t, map[string]database{
		"write-ahead log":    {"wal", "'.dbconfig no_ckpt_on_close on'", "db-wal"},
		"persistent journal": {"delete", "'pragma journal_mode=persist'", "db-journal"},
	}, func(w *harness.World, c database, pause func()) {
		w.Sh("sqlite3 db 'pragma journal_mode=" + c.mode + "; create table t(x); insert into t values(1)'").OK()
		run(w, "sqlite3 db "+c.insert+" 'insert into t values(2)'; echo new > other", "--session", "a").OK()
		pause()
		server := w.Terminal(w.Workspace)
		server.Eval(`coproc sqlite3 db; ask() { echo "$1; select count(*) from t;" >&"${COPROC[1]}"; head -1 <&"${COPROC[0]}"; }; ask ''`).Prints("2\n")

		for _, command := range []string{"undo --session a", "undo --session a --force"} {
			w.Untouched("db", func() {
				w.Untouched(c.journal, func() {
					w.Guardfs(strings.Fields(command)...).Exits(1).Says(openForWriting).Says(c.journal + " is left as it is: ")
				})
			})
		}
		w.Lacks("other")
		server.Eval(`ask 'insert into t values(3)'; echo .quit >&"${COPROC[1]}"; wait`).Prints("3\n")
		w.Sh("sqlite3 db 'pragma integrity_check; select group_concat(x) from t'").Prints("ok\n1,2,3\n")
	})
}
