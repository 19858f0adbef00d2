package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/containment/sandbox"
	"guardfs/internal/api"
	"guardfs/internal/daemon"
	"guardfs/internal/draft"
	"guardfs/internal/rules/confine"
	"guardfs/internal/rules/policy"
	"guardfs/internal/statepath"
)

// served is one of a run's workspaces.
type served struct {
	target
	// loaded is the policy there, and enforced what the daemon is given.
	loaded   policy.Loaded
	enforced policy.Policy
}

// layout is what a run is made of. The run's own workspace comes first, here and in spec.
type layout struct {
	spec       sandbox.Spec
	workspaces []served
	nested     bool
	// unguarded has a line for each root that is less guarded or less open than the user may think.
	unguarded []string
	// plain are the writable roots that lie in no workspace.
	plain []string
	// held is what the daemon of the run's own workspace holds for it at the end.
	held []api.Path
}

// layOut settles which daemons serve a run, and with what rights. It starts none.
func (t target) layOut(loaded policy.Loaded) (layout, error) {
	l := layout{spec: t.spec(loaded.Policy), nested: t.inRun(), workspaces: []served{{target: t, loaded: loaded, enforced: loaded.Policy}}}
	seconds, named, err := l.findSeconds()
	if err != nil {
		return l, err
	}
	for _, second := range seconds {
		dir := second.place.Workspace
		own, err := loaded.In(dir)
		if err != nil {
			return l, err
		}
		rights := confine.Add(&l.spec, dir, own.Policy, named)
		if rights.Limit == policy.ByOwnFile {
			l.unguarded = append(l.unguarded, fmt.Sprintf("%s keeps some or all of that repository read-only. To change that, edit it", api.Path(dir+"/"+policy.WorkspaceFile)))
		}
		enforced := own.Policy
		enforced.Containment = rights
		l.workspaces = append(l.workspaces, served{second, own, enforced})
	}
	for _, w := range l.workspaces[1:] {
		if w.enforced.Containment.Mode == containment.WorkspaceWrite && t.address.Draft == "" {
			confine.GrantGit(&l.spec, w.place.Workspace)
		}
	}
	confine.Seal(&l.spec, loaded.Policy)
	for i := range l.workspaces {
		w, box := &l.workspaces[i], &l.spec.Workspaces[i]
		w.enforced = confine.ForDaemon(w.enforced, l.spec, box.Dir)
		if i > 0 { // what a run may do in its own workspace is part of its rights here
			w.enforced.RightsKey = statepath.Key(w.enforced.RightsKey+l.workspaces[0].enforced.RightsKey+t.place.Workspace, string(t.address.Draft))
		}
		box.Socket, box.HidesFiles = w.address.Socket(), len(w.enforced.Protect.Hidden) > 0
	}
	return l, nil
}

// findSeconds returns the run's other workspaces, and the real paths of its writable roots.
func (l *layout) findSeconds() (seconds []target, named []string, err error) {
	own := l.workspaces[0]
	var roots []confine.Root
	for _, root := range own.loaded.Containment.Writable {
		if containment.Within(own.place.Workspace, root) {
			continue
		}
		place, err := daemon.Around(root, own.loaded.Containment.Temp)
		if err != nil {
			return nil, nil, err
		}
		switch named = append(named, place.Dir); {
		case place.Workspace == "":
			l.plain = append(l.plain, root)
		case place.Workspace != own.place.Workspace && (place.Draft == "" || l.nested):
			roots = append(roots, confine.Root{Path: place.Dir, Workspace: place.Workspace})
		}
	}
	if l.nested {
		// It can start no daemon, and must narrow its rights with each of the outer run's.
		return own.others(), named, nil
	}
	var dirs []string
	dirs, l.unguarded = confine.Choose(l.spec, roots)
	for _, dir := range dirs {
		second, err := targetAt(daemon.Place{Workspace: dir, Dir: own.place.Dir})
		if err != nil {
			return nil, nil, err
		}
		seconds = append(seconds, second)
	}
	return seconds, named, nil
}

// warnings adds to unguarded the workspaces in use that a plain root opens past their
// daemons. They are looked for while the run starts.
func (l *layout) warnings() (get func() []string) {
	get = sync.OnceValue(func() []string {
		lines := slices.Clone(l.unguarded)
		if len(l.plain) == 0 || l.spec.Mode == containment.FullAccess || l.nested {
			return lines
		}
		for _, dir := range daemon.Mounted() {
			i := slices.IndexFunc(l.plain, func(root string) bool { return containment.Within(root, dir) })
			if i >= 0 && !slices.ContainsFunc(l.workspaces, func(w served) bool { return containment.Within(w.place.Workspace, dir) }) {
				lines = append(lines, fmt.Sprintf("%s has a daemon, but this run writes it through %s, with no gate and no history. To have both, add --writable %[1]s",
					api.Path(dir), api.Path(l.plain[i])))
			}
		}
		return lines
	})
	go get()
	return get
}

// inRun reports whether this process is inside a run. The daemon is asked only where
// an agent may have trimmed the environment.
func (t target) inRun() bool {
	if os.Getenv(sessionEnv) != "" {
		return true
	}
	if confined, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); confined == 0 || t.place.Mountpoint == "" {
		return false
	}
	self, _ := t.client.Self() // with no daemon there is no run
	return self.Run
}

// others returns the other workspaces of the run that this process is in, as far as
// their daemons live. Relative paths start where they do for t.
func (t target) others() (others []target) {
	self, _ := t.client.Self() // with no daemon there is no run
	for _, w := range self.Workspaces {
		other := target{place: daemon.Place{Workspace: string(w.Workspace), Dir: t.place.Dir, Draft: draft.Name(w.Draft)}}
		other.address = daemon.Address{Workspace: other.place.Workspace, Runtime: filepath.Dir(string(w.Socket)), Draft: other.place.Draft}
		other.client = other.address.Client()
		// That is the way to it where sockets are forbidden.
		if place, err := daemon.Resolve(other.place.Workspace); err == nil {
			other.place.Mountpoint, other.client.Mountpoint = place.Mountpoint, place.Mountpoint
		}
		if other.place.Workspace != t.place.Workspace && other.client.Listening() {
			others = append(others, other)
		}
	}
	return others
}

// holding returns the workspace of a path that the user gave, and the path in it. Inside
// a run that is any of the run's.
func (t target) holding(given string) (target, api.Path, error) {
	path, err := t.place.Relative(given)
	if err != nil {
		for _, other := range t.others() {
			if path, err := other.place.Relative(given); err == nil {
				return other, path, nil
			}
		}
	}
	return t, path, err
}

// reachMount returns where this process reaches the daemon's mount.
func (t target) reachMount() (string, error) {
	status, err := t.client.Status()
	if err != nil {
		return "", err
	}
	return daemon.Reach(status.Daemon)
}
