package journal

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// marksDir has a file for each batch of changes that must not be left half made.
// Its owner holds a flock on it.
const marksDir = "unfinished"

// Unfinished is what a mark says.
type Unfinished struct {
	// Session is the one whose undo ends the half-made state.
	Session string `json:"session"`
	// Outcome says for the user what has then happened.
	Outcome string `json:"outcome"`
}

// Mark puts a mark on the disk, until unmark.
func (s *Store) Mark(what Unfinished) (unmark func(), err error) {
	if err := s.root.Mkdir(marksDir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	name := marksDir + "/" + s.next().name()
	f, err := s.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	unmark = func() {
		s.unmark(name)
		f.Close()
	}
	_ = unix.Flock(int(f.Fd()), unix.LOCK_EX) // where there are no locks, nothing is recovered
	if err := errors.Join(json.NewEncoder(f).Encode(what), f.Sync()); err != nil {
		unmark()
		return nil, err
	}
	return unmark, nil
}

// unmark syncs too: a mark that came back after a power cut would undo finished work.
func (s *Store) unmark(name string) {
	_ = s.root.Remove(name) // if it stays, the next command says what it made of it
	if dir, err := s.root.Open(marksDir); err == nil {
		_ = dir.Sync()
		dir.Close()
	}
}

// HasMarks reports whether the store at dir has any mark. It is quick.
func HasMarks(dir string) bool {
	marks, _ := os.ReadDir(dir + "/" + marksDir) // mostly there is no such directory
	return len(marks) > 0
}

// Abandoned calls settle for each mark whose owner has gone, and removes it.
func (s *Store) Abandoned(settle func(Unfinished)) {
	names, _ := s.list(marksDir) // mostly there is no such directory
	for _, name := range names {
		f, err := s.root.Open(marksDir + "/" + name)
		if err != nil {
			continue
		}
		var st unix.Stat_t
		if unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil && unix.Fstat(int(f.Fd()), &st) == nil && st.Nlink > 0 {
			// One that is not complete came before any change.
			var left Unfinished
			if text, err := io.ReadAll(f); err == nil && json.Unmarshal(text, &left) == nil && left.Session != "" {
				settle(left)
			}
			s.unmark(marksDir + "/" + name)
		}
		f.Close()
	}
}
