package replay

import (
	"container/list"
	"strings"
	"sync"

	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/tree"
)

// queueLimit is how many names may wait, as in inotify's own queue by default.
// Past it, a change is reported only as one to its directory.
const queueLimit = 16384

// queue has one change for each name, oldest first.
type queue struct {
	mu     sync.Mutex // guards the rest
	order  list.List  // of *tree.Change
	byName map[tree.Name]*list.Element
}

func (q *queue) add(c tree.Change) {
	if strings.HasPrefix(c.Name.Name, replace.TempPrefix) {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byName[c.Name] == nil && len(q.byName) >= queueLimit {
		c = tree.Change{Name: tree.Name{Dir: c.Dir, Name: "."}, Ops: tree.Altered}
	}
	if waiting := q.byName[c.Name]; waiting != nil {
		waiting.Value.(*tree.Change).Merge(c)
		return
	}
	if q.byName == nil {
		q.byName = map[tree.Name]*list.Element{}
	}
	q.byName[c.Name] = q.order.PushBack(&c)
}

// next takes the oldest change, or returns nil.
func (q *queue) next() *tree.Change {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.removeLocked(q.order.Front())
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
	c := q.order.Remove(e).(*tree.Change)
	if delete(q.byName, c.Name); len(q.byName) == 0 {
		q.byName = nil
	}
	return c
}
