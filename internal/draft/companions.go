package draft

import (
	"strings"

	"guardfs/internal/api"
	"guardfs/internal/gitrepo"
	"guardfs/internal/rules/classify"
)

// Some changes conflict because of a file beside them. Each function here
// returns such a conflict, or "".

// lockedByGit finds a git that is about to rename its own version over the path.
func (d *Draft) lockedByGit(c Change) string {
	if !classify.InGit(c.Path) || gitrepo.ObjectStore(c.Path) != "" {
		return ""
	}
	// One that the draft has removed was left behind.
	if lock, _ := look(d.real, c.Path+".lock"); !lock.Exists() || d.removes(c.Path+".lock") {
		return ""
	}
	return "is locked by a git in the real directory. Let it end, or remove " + api.Path(c.Path+".lock").String()
}

func (d *Draft) removes(file string) bool {
	own, _ := look(d.upper, file)
	return !own.Exists() && d.Covers(file)
}

// splitDatabase keeps a SQLite database and its journal one thing. SQLite would
// play either side's journal over the other side's database, and corrupt it.
func (d *Draft) splitDatabase(c Change, bases map[string]base) string {
	for _, suffix := range classify.SQLiteJournals {
		database, isJournal := strings.CutSuffix(c.Path, suffix)
		other := c.Path + suffix
		if isJournal {
			other = database
		}
		if isJournal && c.Want.Size == 0 || !isJournal && !c.base.IsFile() {
			continue
		}
		now, _ := look(d.real, other)
		if !now.IsFile() || now.Size == 0 {
			continue
		}
		if !classify.IsSQLite(d.real, database) {
			continue
		}
		_ = hash(&now, d.real, other) // one that cannot be read is like no other
		if conflict := bases[other].conflict(now); conflict != "" {
			return "is one database with " + api.Path(other).String() + ", which " + conflict
		}
	}
	return ""
}
