package cachestore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
)

const (
	// maxSets bounds the records that each run reads.
	maxSets = 200
	// maxTries allows for a Trim that takes a new set for a half-made one.
	maxTries = 5
	// A disk's last room is left to the workspace and its history.
	minFreeBytes, minFreeInodes = 256 << 20, 1024
)

// Store is the directory that holds the sets.
type Store string

// entry is a set as it was seen without its lock.
type entry struct {
	dir string
	record
}

// list returns the sets, the last used first.
func (s Store) list() (sets []entry) {
	names, _ := os.ReadDir(string(s)) // a store that is missing or hidden has none
	for _, name := range names {
		if dir := filepath.Join(string(s), name.Name()); name.IsDir() {
			sets = append(sets, entry{dir, readRecord(dir)})
		}
	}
	slices.SortFunc(sets, func(a, b entry) int { return b.Used.Compare(a.Used) })
	return sets
}

// Take returns a set of the owner's, for one run. The store must exist.
func (s Store) Take(owner Owner) (set *Set, err error) {
	if s.nearlyFull() {
		return nil, unix.ENOSPC
	}
	if set = s.lockUsed(owner); set == nil {
		if set, err = s.lockNew(); err != nil {
			return nil, err
		}
	}
	if err := set.begin(owner); err != nil {
		set.lock.Close()
		return nil, err
	}
	return set, nil
}

func (s Store) nearlyFull() bool {
	var st unix.Statfs_t
	// A file system with no limit on either reports a total of 0.
	return unix.Statfs(string(s), &st) == nil &&
		(st.Blocks > 0 && st.Bavail*uint64(st.Bsize) < minFreeBytes || st.Files > 0 && st.Ffree < minFreeInodes)
}

func (s Store) lockUsed(owner Owner) *Set {
	for _, e := range s.list() {
		if e.Owner != owner {
			continue
		}
		set, err := lockSet(e.dir)
		if err != nil {
			continue
		}
		if set.record.Owner == owner && set.whole() {
			return set
		}
		_ = set.remove() // the next Trim tries again
		set.lock.Close()
	}
	return nil
}

func (s Store) lockNew() (set *Set, err error) {
	for range maxTries {
		var dir string
		if dir, err = os.MkdirTemp(string(s), ""); err != nil {
			break
		}
		if set, err = lockSet(dir); err == nil {
			break
		}
	}
	return set, err
}

// withLock calls f on the set, unless it is in use or has been since it was listed.
func (e entry) withLock(f func(*Set) error) error {
	set, err := lockSet(e.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer set.lock.Close()
	if !set.record.Used.Equal(e.Used) {
		return errInUse
	}
	return f(set)
}

// remeasure brings the size up to date if the set's run was killed.
func (e *entry) remeasure() {
	if !e.Unmeasured || e.interrupted() {
		return
	}
	_ = e.withLock(func(set *Set) error { // a live run measures it as it ends
		if set.measure() != nil {
			e.record = record{}
			return set.remove()
		}
		e.record = set.record
		return nil
	})
}

// dead reports whether no run can take the set again.
func (r record) dead() bool {
	return r.Key == "" || r.interrupted() || r.Draft != "" && missing(r.Draft)
}

func missing(path api.Path) bool {
	_, err := os.Lstat(string(path))
	return errors.Is(err, fs.ErrNotExist)
}

// Sweep removes the sets that no run can take again, such as those of a draft
// that is gone. What it cannot remove is left for Prune to report.
func (s Store) Sweep() { s.sweep() }

func (s Store) sweep() (others []entry) {
	return slices.DeleteFunc(s.list(), func(e entry) bool {
		if !e.dead() {
			return false
		}
		_ = e.withLock((*Set).remove)
		return true
	})
}

// Trim sweeps, then removes free sets, the longest unused first, until the rest
// take at most limit bytes. One in use counts with the size that it started at.
func (s Store) Trim(limit int64) {
	sets := s.sweep()
	var total int64
	for i := range sets {
		sets[i].remeasure()
		total += sets[i].Bytes
	}
	count := len(sets)
	for _, e := range slices.Backward(sets) {
		if total <= limit && count <= maxSets {
			return
		}
		if e.withLock((*Set).remove) == nil {
			total, count = total-e.Bytes, count-1
		}
	}
}

// Pruned is what Prune did, or in a dry run would do.
type Pruned struct {
	Freed int64 `json:"freed"`
	// InUse counts the sets that stay because a run has them.
	InUse int `json:"in_use"`
}

// Prune removes the workspace's sets, and those of workspaces that are gone.
func (s Store) Prune(workspace string, q api.PruneRequest) (pruned Pruned, failed error) {
	for _, e := range s.list() {
		asked := string(e.Workspace) == workspace && (q.OlderThan == 0 || time.Since(e.Used) >= time.Duration(q.OlderThan))
		if !asked && !e.dead() && !missing(e.Workspace) {
			continue
		}
		err := e.withLock(func(set *Set) error {
			size, _ := measureTree(set.Dir()) // removing meets the same error
			if !q.DryRun {
				if err := set.remove(); err != nil {
					return err
				}
			}
			pruned.Freed += size.Bytes
			return nil
		})
		if errors.Is(err, errInUse) {
			pruned.InUse++
		} else if err != nil {
			failed = fmt.Errorf("cannot remove the caches in %s (%w): remove that directory yourself", api.Path(e.dir), err)
		}
	}
	return pruned, failed
}
