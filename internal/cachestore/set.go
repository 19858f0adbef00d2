package cachestore

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
)

const recordName, dataName = "record", "data"

// Owner says which runs may take a set.
type Owner struct {
	Workspace api.Path `json:"workspace"`
	// Key is a digest of all else that they have in common.
	Key string `json:"key"`
	// Draft, if set, is a file that exists for as long as their draft does.
	Draft api.Path `json:"draft,omitempty"`
}

type record struct {
	Owner
	usage
	Used time.Time `json:"used"`
	Boot string    `json:"boot"`
	// Unmeasured is set from a run's start until usage is true again.
	Unmeasured bool `json:"unmeasured,omitempty"`
}

// readRecord returns the zero record for a set that has no valid one.
func readRecord(dir string) (r record) {
	text, err := os.ReadFile(filepath.Join(dir, recordName))
	if err != nil || json.Unmarshal(text, &r) != nil {
		return record{}
	}
	return r
}

var thisBoot = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, no restart is noticed
	return strings.TrimSpace(string(id))
})

// Set is one set of caches, locked.
type Set struct {
	dir    string
	lock   *os.File
	record record
}

var errInUse = errors.New("the set is in use")

func lockSet(dir string) (*Set, error) {
	file, err := os.OpenFile(filepath.Join(dir, recordName), os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	var st unix.Stat_t
	if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil || unix.Fstat(int(file.Fd()), &st) != nil || st.Nlink == 0 {
		file.Close()
		return nil, errInUse
	}
	return &Set{dir, file, readRecord(dir)}, nil
}

// Dir is the directory for the run's caches.
func (s *Set) Dir() string { return filepath.Join(s.dir, dataName) }

// Lock holds the set for as long as any copy of its descriptor is open.
func (s *Set) Lock() *os.File { return s.lock }

// Release gives the set back and returns its size. One that is larger than limit,
// or cannot be measured, is removed.
func (s *Set) Release(limit int64) (bytes int64) {
	defer s.lock.Close()
	s.record.Used = time.Now()
	if s.measure() != nil || s.record.Bytes > limit {
		_ = s.remove() // the next Trim tries again
	}
	return s.record.Bytes
}

func (s *Set) save() error {
	text, err := json.Marshal(s.record)
	if err != nil {
		return err
	}
	if _, err := s.lock.WriteAt(text, 0); err != nil {
		return err
	}
	return s.lock.Truncate(int64(len(text)))
}

// begin records that a run is about to change the set.
func (s *Set) begin(owner Owner) error {
	s.record.Owner, s.record.Used, s.record.Boot, s.record.Unmeasured = owner, time.Now(), thisBoot(), true
	if err := os.MkdirAll(s.Dir(), 0o700); err != nil {
		return err
	}
	return s.save()
}

func (s *Set) measure() (err error) {
	if s.record.usage, err = measureTree(s.Dir()); err != nil {
		return err
	}
	s.record.Unmeasured = false
	return s.save()
}

// interrupted reports whether the machine stopped while a run had the set.
func (r record) interrupted() bool { return r.Unmeasured && r.Boot != thisBoot() }

// whole reports whether all that was written to the set is still in it.
func (s *Set) whole() bool {
	if s.record.Boot == thisBoot() {
		return true
	}
	now, err := measureTree(s.Dir())
	return err == nil && !s.record.interrupted() && now.Entries == s.record.Entries && now.Length == s.record.Length
}

func (s *Set) remove() error {
	// The record is emptied first, so that no run takes half a set.
	if err := s.lock.Truncate(0); err != nil {
		return err
	}
	if err := removeTree(s.Dir()); err != nil {
		return err
	}
	if err := os.Remove(s.lock.Name()); err != nil {
		return err
	}
	_ = os.Remove(s.dir) // whoever has made a new record since owns it
	return nil
}
