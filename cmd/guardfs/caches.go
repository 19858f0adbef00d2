package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"guardfs/containment"
	"guardfs/containment/sandbox"
	"guardfs/internal/api"
	"guardfs/internal/cachestore"
	"guardfs/internal/daemon"
	"guardfs/internal/rules/confine"
	"guardfs/internal/rules/policy"
	"guardfs/internal/statepath"
)

// termGrace is how long a command that has filled its caches has to end by itself.
const termGrace = 2 * time.Second

func cacheStore() cachestore.Store { return cachestore.Store(statepath.Caches(statepath.Dir())) }

// keepCaches gives the run a set of caches that last, until release. Where there
// is none to be had, the sandbox holds the changes in memory.
func (l *layout) keepCaches(spec *sandbox.Spec, in api.Draft) (release func()) {
	t, effective := l.workspaces[0], l.workspaces[0].loaded.Policy
	store, limit := cacheStore(), int64(effective.Sandbox.CacheDiskMiB)<<20
	dir, err := filepath.EvalSymlinks(string(store))
	nested := sandbox.Inherited(os.Environ()) != nil
	if store == "" || err != nil || limit == 0 || nested || spec.Mode == containment.FullAccess || spec.InWorkspace(dir) {
		return func() {}
	}
	var seconds []policy.Policy
	for _, w := range l.workspaces[1:] {
		seconds = append(seconds, w.loaded.Policy)
	}
	owner := cachestore.Owner{Workspace: api.Path(t.place.Workspace), Key: confine.CacheKey(effective, *spec, os.Environ(), seconds...)}
	if t.address.Draft != "" {
		// A later draft may have the same name.
		owner.Key += fmt.Sprint("-", in.Started.UnixNano())
		owner.Draft = api.Path(daemon.Roster(t.place.Workspace).Path(t.address.Draft))
	}
	lease, err := store.Take(owner, limit)
	if err != nil {
		return func() {}
	}
	advice := fmt.Sprintf("raise sandbox.cache_disk_mib (%d), or pass the cache with --writable", effective.Sandbox.CacheDiskMiB)
	signals := make(chan syscall.Signal, 1)
	spec.Kept, spec.Signals = sandbox.Kept{Dir: lease.Dir(), Lock: lease.Lock()}, signals
	var warned bool
	var ending time.Time
	lease.Watch(func(size int64) {
		switch {
		case !ending.IsZero():
			if time.Since(ending) > termGrace && len(signals) == 0 {
				signals <- syscall.SIGKILL
			}
		case size > limit:
			say("ending the command, since its caches have grown to %s: %s", inUnits(size), advice)
			ending = time.Now()
			signals <- syscall.SIGTERM
		case !warned && !lease.Keeps(size):
			say("the run's caches take %s, and the command will be ended if they pass %s", inUnits(size), inUnits(limit))
			warned = true
		}
	})
	return func() {
		if size := lease.Release(); !lease.Keeps(size) {
			say("the run's caches took %s, over half of their limit, so they were not kept: %s", inUnits(size), advice)
		}
	}
}
