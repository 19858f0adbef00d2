package cachestore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"guardfs/internal/api"
	"guardfs/internal/disk/subtree"
)

// maxTries allows for a sweep that takes a new set for a half-made one.
const maxTries = 5

// Store is the directory that holds the sets.
type Store string

// list returns the sets whose names have this prefix, the last used first.
func (s Store) list(prefix string) (sets []entry) {
	names, _ := os.ReadDir(string(s)) // a store that is missing or hidden has none
	for _, name := range names {
		if name.IsDir() && strings.HasPrefix(name.Name(), prefix) {
			sets = append(sets, readEntry(filepath.Join(string(s), name.Name())))
		}
	}
	slices.SortFunc(sets, func(a, b entry) int { return b.Used.Compare(a.Used) })
	return sets
}

func (s Store) lockUsed(owner Owner) *set {
	for _, e := range s.list(owner.prefix()) {
		used, err := lockSet(e.dir)
		if err != nil {
			continue
		}
		if used.Owner == owner && !used.dead() {
			return used
		}
		used.lock.Close()
	}
	return nil
}

func (s Store) lockNew(owner Owner) (made *set, err error) {
	for range maxTries {
		var dir string
		if dir, err = os.MkdirTemp(string(s), owner.prefix()); err != nil {
			break
		}
		if made, err = lockSet(dir); err == nil {
			break
		}
	}
	return made, err
}

// SweepDrafts removes the sets of drafts that are gone.
func (s Store) SweepDrafts() { s.sweep(draftPrefix) }

// sweep removes the dead sets among those that list returns, and returns the
// others. What it cannot remove is left for Prune to report.
func (s Store) sweep(prefix string) []entry {
	return slices.DeleteFunc(s.list(prefix), func(e entry) bool {
		if !e.dead() {
			return false
		}
		_ = e.withLock((*set).remove)
		return true
	})
}

// Pruned is what Prune did, or in a dry run would do.
type Pruned struct {
	Freed int64 `json:"freed"`
	// InUse counts the sets that stay because a run has them.
	InUse int `json:"in_use"`
}

// Prune removes the workspace's sets, and those of workspaces that are gone.
func (s Store) Prune(workspace string, q api.PruneRequest) (pruned Pruned, failed error) {
	for _, e := range s.list("") {
		asked := string(e.Workspace) == workspace && (q.OlderThan == 0 || time.Since(e.Used) >= time.Duration(q.OlderThan))
		if !asked && !e.dead() && !missing(e.Workspace) {
			continue
		}
		err := e.withLock(func(locked *set) error {
			size, _ := subtree.Measure(context.Background(), locked.Dir()) // removing meets the same error
			if !q.DryRun {
				if err := locked.remove(); err != nil {
					return err
				}
			}
			pruned.Freed += size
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
