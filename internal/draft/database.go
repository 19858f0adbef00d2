package draft

import (
	"strings"

	"guardfs/internal/api"
	"guardfs/internal/rules/classify"
)

// splitDatabase keeps a SQLite database and its journal one thing. SQLite would
// play either side's journal over the other side's database, and corrupt it.
func (f flow) splitDatabase(c Change) string {
	for _, suffix := range classify.SQLiteJournals {
		database, isJournal := strings.CutSuffix(c.Path, suffix)
		other := c.Path + suffix
		if isJournal {
			other = database
		}
		if isJournal && c.Want.Size == 0 || !isJournal && !c.base.IsFile() {
			continue
		}
		now, _ := look(f.to, other)
		if !now.IsFile() || now.Size == 0 {
			continue
		}
		if !classify.IsSQLite(f.to, database) {
			continue
		}
		_ = hash(&now, f.to, other) // one that cannot be read is like no other
		if conflict := f.baseOf(other, now).conflict(now); conflict != "" {
			return "is one database with " + api.Path(other).String() + ", which " + conflict
		}
	}
	return ""
}
