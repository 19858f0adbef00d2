package history

import (
	"slices"
	"strings"

	"guardfs/internal/api"
)

// session returns the lasting name for what the user typed: that of the latest
// session so called, or of the latest to change something that q covers.
func (b *book) session(q api.HistoryRequest) (string, error) {
	var r *Record
	if q.Session == "" {
		r = b.latest(pathKey(string(q.Path)), func(r *Record) bool { return r.changes() && r.shown() && touches(q, r) })
	} else if r = b.latest(sessionKey(q.Session), func(r *Record) bool { return r.Session == q.Session }); r == nil {
		r = b.latest(stemKey(q.Session), func(r *Record) bool { return r.hasStem(q.Session) })
	}
	switch {
	case r != nil:
		return r.Session, nil
	case q.Session != "":
		return "", notFound("the history has no session %s. See: guardfs log", q.Session)
	}
	return "", nil
}

// hasStem reports whether r's session is that name with a tag.
func (r *Record) hasStem(name string) bool { return strings.HasPrefix(r.Session, name+"@") }

// undos returns the latest Undo record of each undo that has not been undone.
func (b *book) undos() map[string]*Record {
	standing, reversed := map[string]*Record{}, map[string]bool{}
	for _, r := range slices.Backward(b.matching(undoKey, 0, func(r *Record) bool { return r.Op == Undo })) {
		if !reversed[r.Session] && standing[r.Session] == nil {
			standing[r.Session] = r
			reversed[r.To] = reversed[r.To] || b.finished(r)
		}
	}
	return standing
}

func (b *book) finished(r *Record) bool { return b.sequel(r.ID, Done) != nil }

// interrupted returns the undo of a session that was cut short, if there is one.
func (b *book) interrupted(session string) (undo string) {
	for name, r := range b.undos() {
		if r.To == session && !b.finished(r) {
			return name
		}
	}
	return ""
}

// changesBy returns a session's changes, then those of its undos, so that one
// which was partial or cut short is carried on. Work after an undo starts afresh.
func (b *book) changesBy(session string) (changes []*Record) {
	undos, undone := b.undos(), false
	for name, undo := range undos {
		if undo.To == session {
			b.need(sessionKey(name), 0)
		} else {
			delete(undos, name)
		}
	}
	for _, r := range b.matching(sessionKey(session), 0, func(r *Record) bool { return r.changes() && (r.Session == session || undos[r.Session] != nil) }) {
		if r.Session == session && undone {
			changes = nil
		}
		changes, undone = append(changes, r), r.Session != session && b.finished(undos[r.Session])
	}
	return changes
}
