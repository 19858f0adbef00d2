package cachestore

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/internal/disk/subtree"
)

const (
	recordName, closedName, dataName = "record", "closed", "data"
	draftPrefix                      = "draft-"
)

// Owner says which runs may take a set.
type Owner struct {
	Workspace api.Path `json:"workspace"`
	// Key is a digest of all else that they have in common.
	Key string `json:"key"`
	// Draft, if set, is a file that exists for as long as their draft does.
	Draft api.Path `json:"draft,omitempty"`
}

// prefix starts the names of the owner's sets, so that a run reads no other record.
func (o Owner) prefix() string {
	prefix := fmt.Sprintf("%.6x-", sha256.Sum256([]byte(string(o.Workspace)+o.Key)))
	if o.Draft != "" {
		return draftPrefix + prefix
	}
	return prefix
}

type record struct {
	Owner
	Bytes int64 `json:"bytes"` // when it was last measured
	// Growth estimates what has been added since. Checked is the part of it
	// that was compared with the limits.
	Growth  int64     `json:"growth"`
	Checked int64     `json:"checked"`
	Used    time.Time `json:"used"`
	Boot    string    `json:"boot"`
}

func (r record) estimate() int64 { return r.Bytes + r.Growth }

// entry is a set as it was when its record was read.
type entry struct {
	dir string
	record
}

// readEntry gives the zero record to a set that has no valid one.
func readEntry(dir string) entry {
	e := entry{dir: dir}
	text, err := os.ReadFile(filepath.Join(dir, recordName))
	if err != nil || json.Unmarshal(text, &e.record) != nil {
		return entry{dir: dir}
	}
	return e
}

// Dir is the directory for a run's caches.
func (e entry) Dir() string { return filepath.Join(e.dir, dataName) }

// dead reports whether no run can take the set again.
func (e entry) dead() bool {
	if e.Key == "" || e.Draft != "" && missing(e.Draft) {
		return true
	}
	if e.Boot == subtree.Boot() {
		return false
	}
	closed, _ := os.ReadFile(filepath.Join(e.dir, closedName))
	return string(closed) != e.Boot
}

func missing(path api.Path) bool {
	_, err := os.Lstat(string(path))
	return errors.Is(err, fs.ErrNotExist)
}

// withLock calls f on the set, unless it is in use or has been since it was read.
func (e entry) withLock(f func(*set) error) error {
	s, err := lockSet(e.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer s.lock.Close()
	if !s.Used.Equal(e.Used) {
		return errInUse
	}
	return f(s)
}

// set is a locked entry.
type set struct {
	entry
	lock *os.File
}

var errInUse = errors.New("the set is in use")

func lockSet(dir string) (*set, error) {
	file, err := os.OpenFile(filepath.Join(dir, recordName), os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	var st unix.Stat_t
	if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil || unix.Fstat(int(file.Fd()), &st) != nil || st.Nlink == 0 {
		file.Close()
		return nil, errInUse
	}
	return &set{readEntry(dir), file}, nil
}

// save pads the record, so that one write replaces it whole.
func (s *set) save() error {
	const digits = 128 // more than the numbers and the time can differ by
	text, err := json.Marshal(s.record)
	if err == nil {
		_, err = s.lock.WriteAt(fmt.Appendf(text, "%*s", digits, ""), 0)
	}
	return err
}

// open records that a run is about to change the set.
func (s *set) open(owner Owner) error {
	s.Owner, s.Used, s.Boot = owner, time.Now(), subtree.Boot()
	return errors.Join(os.RemoveAll(filepath.Join(s.dir, closedName)), os.MkdirAll(s.Dir(), 0o700), s.save())
}

func (s *set) close() error {
	s.Used = time.Now()
	return errors.Join(s.save(), os.WriteFile(filepath.Join(s.dir, closedName), []byte(s.Boot), 0o600))
}

func (s *set) measure(ctx context.Context) error {
	size, err := subtree.Measure(ctx, s.Dir())
	if err != nil {
		return err
	}
	s.Bytes, s.Growth, s.Checked = size, 0, 0
	return s.save()
}

func (s *set) remove() error {
	// The record is emptied first, so that no run takes half a set.
	if err := s.lock.Truncate(0); err != nil {
		return err
	}
	if err := errors.Join(subtree.Remove(s.Dir()), os.RemoveAll(filepath.Join(s.dir, closedName))); err != nil {
		return err
	}
	if err := os.Remove(s.lock.Name()); err != nil {
		return err
	}
	_ = os.Remove(s.dir) // whoever has made a new record since owns it
	return nil
}
