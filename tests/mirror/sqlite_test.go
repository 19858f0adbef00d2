package mirror

import (
	"fmt"
	"testing"
	"time"

	"guardfs/tests/harness"
)

const connects = `import sqlite3
def connect(timeout=100):
    db = sqlite3.connect("app.db", timeout=timeout, isolation_level=None)
    db.execute("pragma mmap_size = 100000000")
    db.execute("pragma synchronous = off")
    db.execute("pragma wal_autocheckpoint = 20")
    return db
`

// adds defines a transaction that depends on all those before it.
const adds = connects + `import random, time
def add(db):
    db.execute("begin immediate")
    (n,) = db.execute("select count(*) from t").fetchone()
    db.execute("insert into t values (?, randomblob(3000))", (n,))
    db.execute("commit")
`

func createDatabase(w *harness.World, mode string) {
	w.Helper()
	w.Patience = 2 * time.Minute // hundreds of transactions, perhaps on a busy machine
	outside.python(w, connects+fmt.Sprintf(`db = connect()
print(*db.execute("pragma journal_mode = %s").fetchone())
db.execute("create table t (n integer primary key, filler)")
db.close()`, mode)).Wait().Prints(mode + "\n")
}

func holdsRows(w *harness.World, rows int) {
	w.Helper()
	for _, p := range []place{inside, outside} {
		p.python(w, connects+`db = connect()
print(*db.execute("pragma integrity_check").fetchone(), *db.execute("select count(*), max(n) + 1 from t").fetchone())
db.close()`).Wait().Prints(fmt.Sprintln("ok", rows, rows))
	}
}

var journalModes = map[string]string{"WAL": "wal", "rollback": "delete"}

func TestSQLiteBetweenTwoSessions(t *testing.T) {
	harness.Each(t, journalModes, func(w *harness.World, mode string) {
		createDatabase(w, mode)
		sessions := []*harness.Interpreter{w.Python(), w.Python()}
		for _, s := range sessions {
			s.Eval(adds + "db = connect(); add(db)").OK()
		}
		for _, s := range sessions {
			s.Send("for _ in range(99): add(db); time.sleep(random.random() / 1000)")
		}
		for _, s := range sessions {
			s.Finish().OK()
		}
		for _, s := range sessions {
			s.Eval("db.close()").OK()
		}
		holdsRows(w, 200)
	})
}

// Each side connects for a few transactions at a time, so the database changes
// hands often. Being told that it is locked is the only error allowed.
func TestSQLiteAgainstAProcessOutside(t *testing.T) {
	harness.Each(t, journalModes, func(w *harness.World, mode string) {
		createDatabase(w, mode)
		const program = adds + `import contextlib
done = 0
while done < 100:
    try:
        with contextlib.closing(connect(0.01)) as db:
            for _ in range(min(4, 100 - done)):
                add(db)
                done += 1
    except sqlite3.OperationalError as e:
        if str(e) not in ("database is locked", "locking protocol"):
            raise
    time.sleep(random.random() / 100)`
		for _, p := range []*harness.Process{inside.python(w, program), outside.python(w, program)} {
			p.Wait().OK()
		}
		holdsRows(w, 200)
	})
}

func TestSQLiteWriterExcludesTheOtherSide(t *testing.T) {
	for name, mode := range journalModes {
		t.Run(name, func(t *testing.T) {
			harness.Each(t, pairs, func(w *harness.World, p pair) {
				createDatabase(w, mode)
				release := p.first.hold(w, adds+`db = connect(); add(db); db.execute("begin immediate"); db.execute("delete from t")`)
				p.second.python(w, adds+"add(connect(0))").Wait().Fails().Says("database is locked|locking protocol")
				// The writer dies in mid-transaction.
				release()
				p.second.python(w, adds+"db = connect(); add(db); db.close()").Wait().OK()
				holdsRows(w, 2)
			})
		})
	}
}
