package main

import (
	"fmt"
	"os"
	"path/filepath"

	"guardfs/containment"
	"guardfs/containment/sandbox"
	"guardfs/internal/api"
	"guardfs/internal/cachestore"
	"guardfs/internal/daemon"
	"guardfs/internal/rules/confine"
	"guardfs/internal/rules/policy"
	"guardfs/internal/statepath"
)

func cacheStore() cachestore.Store { return cachestore.Store(statepath.Caches(statepath.Dir())) }

// keepCaches gives the run a set of caches that last, until release. Where there
// is none to be had, the sandbox holds the changes in memory.
func (t target) keepCaches(spec *sandbox.Spec, effective policy.Policy, in api.Draft) (release func()) {
	store, limit := cacheStore(), int64(effective.Sandbox.CacheDiskMiB)<<20
	dir, err := filepath.EvalSymlinks(string(store))
	nested := sandbox.Inherited(os.Environ()) != nil
	if store == "" || err != nil || limit == 0 || nested || spec.Mode == containment.FullAccess || containment.Within(spec.Workspace, dir) {
		return func() {}
	}
	owner := cachestore.Owner{Workspace: api.Path(spec.Workspace), Key: confine.CacheKey(effective, *spec, os.Environ())}
	if t.address.Draft != "" {
		// A later draft may have the same name.
		owner.Key += fmt.Sprint("-", in.Started.UnixNano())
		owner.Draft = api.Path(daemon.Roster(spec.Workspace).Path(t.address.Draft))
	}
	set, err := store.Take(owner)
	if err != nil {
		return func() {}
	}
	spec.Kept = sandbox.Kept{Dir: set.Dir(), Lock: set.Lock()}
	return func() {
		if size := set.Release(limit); size > limit {
			say("the run's caches took %s, so they were not kept: raise sandbox.cache_disk_mib (%d), or pass the cache with --writable",
				inUnits(size), effective.Sandbox.CacheDiskMiB)
		}
		store.Trim(limit)
	}
}
