package history

import (
	"cmp"
	"context"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
)

func covers(q api.HistoryRequest, path string) bool {
	return q.Path == "" || containment.Within(string(q.Path), path)
}

// touches reports whether q covers either end of a record.
func touches(q api.HistoryRequest, r *Record) bool {
	return covers(q, r.Path) || r.moves() && covers(q, r.To)
}

// Do carries out a command on the workspace at root.
func (s *Store) Do(ctx context.Context, root *containment.Root, command api.HistoryCommand, q api.HistoryRequest, answer api.Answer) error {
	if command.Reverts() {
		endTurn, err := s.lock(journalDir, unix.LOCK_EX)
		if err != nil {
			return err
		}
		defer endTurn()
	}
	if command != api.LogCommand {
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
	case api.LogCommand:
		err = b.log(ctx, q, answer)
	case api.DiffCommand:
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
func (b *book) reportDamage(answer api.Answer) error {
	if b.damage == nil || b.reported {
		return nil
	}
	b.reported = true
	return answer(api.Message{Problem: b.damage.Error()})
}
