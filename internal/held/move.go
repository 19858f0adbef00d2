package held

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"path/filepath"

	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
)

// move is stored from before a directory's files move until all of its records have followed.
type move struct {
	From api.Path `json:"from"`
	To   api.Path `json:"to"`
}

func (l *Layer) moveFile() string { return path.Join(l.dir, "move.json") }

// Move follows the rename of a real directory with held paths in it, to where there are none.
func (l *Layer) Move(from, to string) error {
	if err := l.resumeMove(); err != nil {
		return err
	} else if err := errors.Join(l.MakeDirs(from), l.MakeDirs(path.Dir(to)), l.Erase(to)); err != nil {
		return err
	}
	if err := l.store.write(l.moveFile(), move{api.Path(from), api.Path(to)}); err != nil {
		return err
	}
	return errors.Join(l.tree.Rename(from, to), l.resumeMove())
}

// resumeMove has the records follow the stored move, if its files have moved.
func (l *Layer) resumeMove() error {
	text, err := l.store.state.ReadFile(l.moveFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return l.store.unreadable(l.moveFile(), err)
	}
	var m move
	if json.Unmarshal(text, &m) == nil && filepath.IsLocal(string(m.From)) && filepath.IsLocal(string(m.To)) {
		if left, err := filestate.Look(l.files, string(m.From)); err == nil && !left.Exists() {
			if err := l.moveRecords(string(m.From), string(m.To)); err != nil {
				return err
			}
		}
	}
	return l.store.state.RemoveAll(l.moveFile())
}

func (l *Layer) moveRecords(from, to string) error {
	for _, file := range l.Paths(from) {
		r := l.records[file]
		r.Path = api.Path(to + file[len(from):])
		if err := l.Update(r); err != nil {
			return err
		} else if err := l.Release(file); err != nil {
			return err
		}
	}
	return nil
}
