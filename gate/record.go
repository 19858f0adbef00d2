package gate

import (
	"slices"
	"strings"
)

// observation is a version, and when it was seen.
type observation struct {
	version *Version
	at      Time
}

// ownObservation is an observation of one process and its descendants.
type ownObservation struct {
	observation
	provisionalRead observation
	reader          *Reader
	read            bool // the process has read the file, and not only written it
}

// record is what a session knows about one path. Records form a tree, so that
// renaming a directory moves one of them.
type record struct {
	parent   *record
	name     string
	children map[string]*record

	shared observation // the whole session's observation
	own    []ownObservation
	// viewer made the shared observation. If it goes on to rewrite the file,
	// the session gets back what it had before.
	viewer *Reader
	before observation

	released       Time     // see Actor.Release
	refused        Time     // when a write was last refused
	refusedCreator int32    // the thread whose create was refused, until its retry
	removal        *removal // set if the session itself took the file away
}

// removal lets a process that recreates a file be treated as writing to it.
type removal struct {
	by       *Reader // nil once it is no longer recent
	version  *Version
	searcher bool
}

func (r *record) find(path string) *record {
	for more := true; more && r != nil; {
		var name string
		name, path, more = strings.Cut(path, "/")
		r = r.children[name]
	}
	return r
}

func (r *record) make(path string) *record {
	for name := range strings.SplitSeq(path, "/") {
		child := r.children[name]
		if child == nil {
			child = &record{}
			r.adopt(strings.Clone(name), child)
		}
		r = child
	}
	return r
}

func (r *record) adopt(name string, child *record) {
	if r.children == nil {
		r.children = map[string]*record{}
	}
	child.parent, child.name = r, name
	r.children[name] = child
}

// detach takes the record, and all below it, out of the tree.
func (r *record) detach() {
	if parent := r.parent; parent != nil {
		delete(parent.children, r.name)
		r.parent = nil
		parent.prune()
	}
}

func (r *record) observed() bool { return r.shared.version != nil || len(r.own) > 0 }

func (r *record) listed() bool { return r.removal == nil && r.observed() }

// count returns how many records below r are listed.
func (r *record) count() (n int) {
	for _, child := range r.children {
		if child.listed() {
			n++
		}
		if len(child.children) > 0 {
			n += child.count()
		}
	}
	return n
}

// prune detaches the record if it says nothing.
func (r *record) prune() {
	if !r.observed() && len(r.children) == 0 && r.refused == 0 && r.released == 0 && r.removal == nil {
		r.detach()
	}
}

func (r *record) walk(prefix string, visit func(path string, rec *record)) {
	for name, child := range r.children {
		visit(prefix+name, child)
		if len(child.children) > 0 {
			child.walk(prefix+name+"/", visit)
		}
	}
}

// ownOf returns the reader's observation, which may be a new and empty one.
func (r *record) ownOf(reader *Reader) *ownObservation {
	for i := range r.own {
		if r.own[i].reader == reader {
			return &r.own[i]
		}
	}
	r.own = append(r.own, ownObservation{reader: reader})
	reader.remember(r)
	return &r.own[len(r.own)-1]
}

func (r *record) setOwn(reader *Reader, seen observation) {
	own := r.ownOf(reader)
	own.observation, own.provisionalRead = seen, observation{}
}

func (r *record) dropReader(reader *Reader) {
	r.own = slices.DeleteFunc(r.own, func(s ownObservation) bool { return s.reader == reader })
	if len(r.own) == 0 {
		r.own = nil
	}
	if r.viewer == reader {
		r.viewer, r.before = nil, observation{}
	}
}

// clear forgets the path's observations.
func (r *record) clear() {
	for _, s := range r.own {
		delete(s.reader.records, r)
	}
	*r = record{parent: r.parent, name: r.name, children: r.children, released: r.released}
}

// expireRemoval ends the time in which recreating the file counts as a write.
// What git removed stays observed: switching back brings the same bytes.
func (r *record) expireRemoval() {
	if by := r.removal.by; by != nil {
		r.dropReader(by)
		delete(by.records, r)
	}
	if r.removal.searcher && r.shared.version != nil {
		r.removal = &removal{searcher: true}
	} else {
		r.clear()
	}
}

// readBy reports whether that very process has read the file.
func (r *record) readBy(reader *Reader) bool {
	return slices.ContainsFunc(r.own, func(s ownObservation) bool { return s.read && s.reader == reader })
}
