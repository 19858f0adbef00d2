package replay

import (
	"cmp"
	"container/list"
	"strings"
	"sync"

	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
)

const (
	// queueLimit is how many names may wait, as in inotify's own queue by default.
	// Past it, a change is reported only as one to its directory.
	queueLimit = 16384
	// smallBatch is the most changes that pass for an editor's save.
	smallBatch = 8
)

// queue has one change for each name. A save does not wait behind a checkout: small
// batches go first, and otherwise the oldest change.
type queue struct {
	mu           sync.Mutex // guards the rest
	small, large list.List  // of *tree.Change
	byName       map[tree.Name]*list.Element
}

func (q *queue) add(batch []tree.Change) {
	q.mu.Lock()
	defer q.mu.Unlock()
	lane := &q.large
	if len(batch) <= smallBatch {
		lane = &q.small
	}
	for _, c := range batch {
		if strings.HasPrefix(c.Name.Name, replace.TempPrefix) {
			continue
		}
		if q.byName[c.Name] == nil && len(q.byName) >= queueLimit {
			c = tree.Change{Name: tree.Name{Dir: c.Dir, Name: "."}, Ops: tree.Altered}
		}
		if earlier := q.removeLocked(q.byName[c.Name]); earlier != nil {
			earlier.Merge(c)
			c = *earlier
		}
		if q.byName == nil {
			q.byName = map[tree.Name]*list.Element{}
		}
		q.byName[c.Name] = lane.PushBack(&c)
	}
}

// next takes the change whose turn it is, or returns nil.
func (q *queue) next() *tree.Change {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.removeLocked(cmp.Or(q.small.Front(), q.large.Front()))
}

// take takes the change to a name, or returns nil.
func (q *queue) take(name tree.Name) *tree.Change {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.removeLocked(q.byName[name])
}

func (q *queue) removeLocked(e *list.Element) *tree.Change {
	if e == nil {
		return nil
	}
	q.small.Remove(e) // a list ignores another's element
	c := q.large.Remove(e).(*tree.Change)
	if delete(q.byName, c.Name); len(q.byName) == 0 {
		q.byName = nil
	}
	return c
}
