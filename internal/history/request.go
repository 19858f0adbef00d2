package history

import (
	"cmp"
	"context"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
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

// Reverts reports whether the command changes the workspace.
func (c Command) Reverts() bool { return c == UndoCommand || c == RestoreCommand }

// Request holds a command's arguments. Each command reads its own.
type Request struct {
	Session string   `json:"session,omitempty"`
	Path    api.Path `json:"path,omitempty"`
	Version Version  `json:"version,omitempty"`
	// After leaves out the log up to that time.
	After  time.Time `json:"after,omitzero"`
	Follow bool      `json:"follow,omitempty"`
	DryRun bool      `json:"dry_run,omitempty"`
	Force  bool      `json:"force,omitempty"`

	// Hides, if set, tells which paths the log must leave out.
	Hides func(path string) bool `json:"-"`
}

// Surplus names a field that the command would pass over, and so change more
// than was meant.
func (q Request) Surplus(command Command) string {
	switch {
	case command != LogCommand && q.Follow:
		return "follow"
	case command.Reverts() && !q.After.IsZero():
		return "after"
	case command == UndoCommand && q.Path != "":
		return "path"
	case command == UndoCommand && q.Version != "":
		return "version"
	case command == RestoreCommand && q.Session != "":
		return "session"
	}
	return ""
}

func (q Request) covers(path string) bool {
	return q.Path == "" || containment.Within(string(q.Path), path)
}

// touches reports whether q covers either end of a record.
func (q Request) touches(r *Record) bool { return q.covers(r.Path) || r.moves() && q.covers(r.To) }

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
	if command.Reverts() {
		endTurn, err := s.lock(journalDir, unix.LOCK_EX)
		if err != nil {
			return err
		}
		defer endTurn()
	}
	if command != LogCommand {
		unlock, err := s.lock(objectDir, unix.LOCK_SH)
		if err != nil {
			return err
		}
		defer unlock()
	}
	b, err := s.read("")
	if err != nil {
		return err
	}
	defer b.close()
	switch command {
	case LogCommand:
		err = b.log(ctx, q, answer)
	case DiffCommand:
		err = b.diff(root, q, answer)
	default:
		err = b.revert(ctx, root, command, q, answer)
	}
	return cmp.Or(err, b.reportDamage(answer))
}

func notFound(format string, args ...string) error {
	for _, arg := range args {
		format = strings.Replace(format, "%s", api.Path(arg).String(), 1)
	}
	return &api.Error{Code: gate.NotFound, Message: format}
}

// reportDamage tells of the damage that has been met, once.
func (b *book) reportDamage(answer Answer) error {
	if b.damage == nil || b.reported {
		return nil
	}
	b.reported = true
	return answer(Message{Problem: b.damage.Error()})
}
