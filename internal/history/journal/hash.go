package journal

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
)

const (
	// hashBatch is how many files are hashed before a waiting undo gets its turn.
	hashBatch = 64
	// inFlight is more links than a killed daemon can have been making.
	inFlight = 256
)

// adoptHeld takes over, once, what earlier writers had not hashed. One that was
// killed between a link and its unlink left a file that the workspace still has.
func (s *Store) adoptHeld() {
	s.adopted.Do(func() {
		names, _ := s.list(heldDir)
		_, live, _ := s.closedSegments()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.segment != nil {
			live--
		}
		for i, name := range names {
			id, ok := parseID(name)
			if !ok || id > s.opened {
				continue
			}
			s.pending = append(s.pending, heldFile{id: id})
			var st unix.Stat_t
			if live == 0 && len(names)-i <= inFlight && unix.Fstatat(int(s.held.Fd()), name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Nlink > 1 {
				_ = s.root.Remove(heldDir + "/" + name)
			}
		}
	})
}

// hashPending hashes the files that wait now, unless it is told to give way.
func (s *Store) hashPending(patience time.Duration, giveWay func() bool) error {
	s.mu.Lock()
	waiting := len(s.pending)
	s.mu.Unlock()
	for ; waiting > 0; waiting -= hashBatch {
		if giveWay() {
			return errBusy
		}
		if err := s.exclusively(patience, func() error { s.hashSome(); return nil }); err != nil {
			return err
		}
	}
	return nil
}

// hashSome moves a batch from held to objects.
func (s *Store) hashSome() {
	s.mu.Lock()
	batch := slices.Clone(s.pending[:min(len(s.pending), hashBatch)])
	s.pending = s.pending[len(batch):]
	s.mu.Unlock()
	for _, held := range batch {
		if err := s.hash(held); err != nil && !errors.Is(err, fs.ErrNotExist) {
			logrus.WithError(err).Warn("a kept file was not hashed")
		}
	}
}

// heldFile is a file in held. If its record is known, it has that path and stamp.
type heldFile struct {
	id          ID
	path        string
	size, mtime int64
}

func (s *Store) hash(held heldFile) error {
	name := heldDir + "/" + held.id.name()
	f, err := s.openKept(name)
	if err != nil {
		return err
	}
	defer f.Close()
	state, err := filestate.Describe(int(f.Fd()))
	if err != nil || state.Links > 1 { // the workspace has it too
		return err
	}
	if state.Sum, err = filestate.Hash(int(f.Fd()), state.Size); err != nil {
		return err
	}
	r := &Record{Op: Hashed, Ref: held.id, After: State{State: state}}
	if held.path != "" && (state.Size != held.size || state.Mtime != held.mtime) {
		// An open that was on its way has written to it since.
		r = &Record{Op: Snapshot, Path: held.path, Before: State{State: state, Kept: Whole}}
	}
	if err := s.Append(r); err != nil {
		return err
	}
	_ = f.Chmod(0o600) // it may be another user's
	object := objectDir + "/" + state.Sum.String()
	equal := s.sizeOnDisk(object)
	// Replacing an equal object also mends a damaged one.
	if err := s.root.Rename(name, object); err != nil {
		return err
	}
	s.used.Add(-equal)
	return nil
}
