package history

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/report"
)

// Command is what a user asks of the history.
type Command string

// The commands.
const (
	LogCommand     Command = "log"
	DiffCommand    Command = "diff"
	UndoCommand    Command = "undo"
	RestoreCommand Command = "restore"
)

// Request holds a command's arguments. Each command reads its own.
type Request struct {
	Session string      `json:"session,omitempty"`
	Path    report.Path `json:"path,omitempty"`
	Version Version     `json:"version,omitempty"`
	// After leaves out the log up to that time.
	After  time.Time `json:"after,omitzero"`
	Follow bool      `json:"follow,omitempty"`
	DryRun bool      `json:"dry_run,omitempty"`
	Force  bool      `json:"force,omitempty"`

	// Hides, if set, tells which paths the log must leave out.
	Hides func(path string) bool `json:"-"`
}

func (q Request) covers(path string) bool {
	return q.Path == "" || containment.Within(string(q.Path), path)
}

// Message is one part of an answer. One of its fields is set.
type Message struct {
	Entry *Entry `json:"entry,omitempty"`
	// Patch is the diff of one file.
	Patch []byte `json:"patch,omitempty"`
	Step  *Step  `json:"step,omitempty"`
	// Plan comes before the steps.
	Plan *Plan `json:"plan,omitempty"`
	// Problem says what could not be done. The rest goes on.
	Problem string `json:"problem,omitempty"`
	// Note is a remark for the user, and no failure.
	Note string `json:"note,omitempty"`
}

// Answer takes each message. An error from it ends the command.
type Answer func(Message) error

// Do carries out a command on the workspace at root.
func (s *Store) Do(ctx context.Context, root *containment.Root, command Command, q Request, answer Answer) error {
	switch command {
	case LogCommand:
		return s.log(ctx, q, answer)
	case DiffCommand:
		return s.diff(root, q, answer)
	}
	return s.revert(ctx, root, command, q, answer)
}

func notFound(format string, args ...string) error {
	for _, arg := range args {
		format = strings.Replace(format, "%s", report.Path(arg).String(), 1)
	}
	return &report.Error{Code: gate.NotFound, Message: format}
}

// shown leaves out a change of time alone, which is recorded only to know the
// file again.
func (r *Record) shown() bool {
	b, a := r.Before, r.After
	return r.Op != Alter || b.Mode != a.Mode || b.UID != a.UID || b.GID != a.GID
}

// session returns the lasting name for what the user typed: that of the latest
// session so called, or of the latest to change something that q covers.
func (b *book) session(q Request) (string, error) {
	if q.Session != "" && slices.ContainsFunc(b.records, func(r *Record) bool { return r.Session == q.Session }) {
		return q.Session, nil
	}
	for _, r := range slices.Backward(b.records) {
		if q.Session == "" && r.changes() && r.shown() && (q.covers(r.Path) || r.To != "" && q.covers(r.To)) ||
			q.Session != "" && strings.HasPrefix(r.Session, q.Session+"@") {
			return r.Session, nil
		}
	}
	if q.Session != "" {
		return "", notFound("the history has no session %s. See: guardfs log", q.Session)
	}
	return "", nil
}

// undos returns the latest Undo record of each undo that has not been undone.
func (b *book) undos() map[string]*Record {
	standing, reversed := map[string]*Record{}, map[string]bool{}
	for _, r := range slices.Backward(b.records) {
		if r.Op == Undo && !reversed[r.Session] && standing[r.Session] == nil {
			standing[r.Session] = r
			reversed[r.To] = reversed[r.To] || b.sequel(r, Done) != nil
		}
	}
	return standing
}

// changesBy returns a session's changes, then those of its undos, so that one
// which was partial or cut short is carried on. Work after an undo starts afresh.
func (b *book) changesBy(session string) (changes []*Record) {
	undos, undone := b.undos(), false
	for _, r := range b.records {
		switch undo := undos[r.Session]; {
		case !r.changes():
		case r.Session == session && undone:
			changes, undone = []*Record{r}, false
		case r.Session == session:
			changes = append(changes, r)
		case undo != nil && undo.To == session:
			changes, undone = append(changes, r), b.sequel(undo, Done) != nil
		}
	}
	return changes
}

func (b *book) reportDamage(answer Answer) error {
	if b.damage == nil {
		return nil
	}
	return answer(Message{Problem: b.damage.Error()})
}

func problemAt(path string, err error) Message {
	return Message{Problem: fmt.Sprintf("%s is left out: %v", report.Path(path), cause(err))}
}
