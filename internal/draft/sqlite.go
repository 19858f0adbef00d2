package draft

import (
	"strings"

	"guardfs/internal/classify"
	"guardfs/internal/report"
)

// A SQLite database and its journal are one thing. SQLite would play either
// side's journal over the other side's database, and corrupt it.

var journalSuffixes = []string{"-wal", "-journal"}

// splitDatabase returns the conflict of a change that would pair the two sides, or "".
func (d *Draft) splitDatabase(c Change, bases map[string]base) string {
	for _, suffix := range journalSuffixes {
		database, isJournal := strings.CutSuffix(c.Path, suffix)
		other := c.Path + suffix
		if isJournal {
			other = database
		}
		if isJournal && c.want.Size == 0 || !isJournal && !c.base.isFile() {
			continue
		}
		now, _ := look(d.real, other)
		if !now.isFile() || now.Size == 0 {
			continue
		}
		if head, _ := read(d.real, database, int64(len(classify.SQLiteMagic))); string(head) != classify.SQLiteMagic {
			continue
		}
		_ = now.hash(d.real, other) // one that cannot be read is like no other
		if conflict := bases[other].conflict(now); conflict != "" {
			return "is one database with " + report.Path(other).String() + ", which " + conflict
		}
	}
	return ""
}
