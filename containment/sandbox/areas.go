package sandbox

import (
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// areas is a Spec's paths as they are on this machine, for either back end.
type areas struct {
	workspace, mount string
	ownMount         bool    // the mount is the user's own, outside the runtime directory
	guarded          []place // the real directory, under all its names
	runtime, socket  []place
	writable, temp   []place
	hidden, revealed []place
	masked           []place // those of hidden that are Masked
	redacted         []redaction
	git              []place
	filtered         []filtered
	stateKeys        map[string][]string // by path
	protected        []place             // these need not exist
	caches, state    []place             // nor these
}

func (a areas) inWorkspace(path string) bool {
	return containment.Within(a.workspace, path) || containment.Within(a.mount, path)
}

// redactedPlaces returns the redacted files, or only those with a secret.
func (a areas) redactedPlaces(onlySecret bool) (places []place) {
	for _, r := range a.redacted {
		if r.secret || !onlySecret {
			places = append(places, r.place)
		}
	}
	return places
}

// anchor returns the workspace if it lies in a writable root.
func (a areas) anchor() string {
	if withinAny(a.writable, a.workspace) {
		return a.workspace
	}
	return ""
}

// survey resolves the paths of s and drops those that the daemon governs.
func survey(s Spec, h host, mount string) areas {
	a := areas{workspace: s.Workspace, mount: mount, stateKeys: map[string][]string{}}
	a.guarded = h.withAliases([]place{{path: s.Workspace, exists: true, dir: true}})
	a.runtime, a.socket = h.withAliases(h.existing(s.Runtime)), h.existing(s.Socket)
	a.ownMount = mount != s.Workspace && !withinAny(a.runtime, mount)
	outside := func(places []place) []place {
		return slices.DeleteFunc(places, func(p place) bool { return a.inWorkspace(p.path) || withinAny(a.runtime, p.path) })
	}
	a.writable, a.temp = h.existing(s.Writable...), h.existing(s.Temp...)
	a.revealed = outside(h.existing(s.Revealed...))
	unrevealed := func(paths []string) []place {
		places := slices.DeleteFunc(outside(h.existing(paths...)), func(p place) bool {
			// A variable that is switched off often names /dev/null.
			return isAny(a.revealed, p.path) || p.path == "/" || slices.Contains(devices, p.path)
		})
		return outside(h.withAliases(places))
	}
	a.masked = unrevealed(s.Masked)
	a.hidden = append(unrevealed(s.Hidden), a.masked...)
	for _, p := range unrevealed(s.Redacted) {
		if withinAny(a.hidden, p.path) || withinAny(a.revealed, p.path) {
			continue
		}
		if r, err := readRedacted(p, s.SecretWords); err == nil {
			a.redacted = append(a.redacted, r)
		} else {
			a.hidden = append(a.hidden, p)
		}
	}
	sortPlaces(a.hidden)
	a.revealed = slices.DeleteFunc(a.revealed, func(p place) bool { return !withinAny(a.hidden, p.path) })
	for _, path := range s.ReadOnly {
		a.protected = append(a.protected, h.locate(path))
	}
	a.protected = h.withAliases(append(a.protected, h.existing(s.Supplies)...))
	for _, path := range s.Caches {
		switch p := h.locate(path); {
		case p.dir && h.isPrivate(p.path):
			a.writable = append(a.writable, p)
		case p.exists && !p.dir:
		case p.dir && h.holdsMounts(p.path): // the kernel will not overlay it
		case listable(p.base):
			a.caches = append(a.caches, p)
		}
	}
	// A cache inside another is served by the outer one.
	sortPlaces(a.caches)
	linked := func(p place) bool { return len(p.links) > 0 }
	unlinked := func(paths ...string) []place { return outside(slices.DeleteFunc(h.existing(paths...), linked)) }
	a.git = unlinked(s.Git.Path)
	a.writable = append(a.writable, unlinked(s.Git.Writable...)...)
	for _, dir := range unlinked(slices.Sorted(maps.Keys(s.Git.Filtered))...) {
		switch {
		case !dir.dir || withinAny(a.hidden, dir.path) && !withinAny(a.revealed, dir.path):
		case h.isFiltered(dir.path):
			a.writable = append(a.writable, dir)
			a.git = slices.DeleteFunc(a.git, func(p place) bool { return p.path == dir.path })
		default:
			a.filtered = append(a.filtered, filtered{dir, s.Git.Filtered[dir.path]})
		}
	}
	for _, path := range s.State {
		if p := h.locate(path); !p.dir && listable(filepath.Dir(p.path)) && !withinAny(a.protected, p.path) {
			a.state = append(a.state, p)
			// A symlink may lead to a file of another name.
			a.stateKeys[p.path] = s.StateKeys[filepath.Base(path)]
		}
	}
	a.writable, a.caches, a.state = outside(a.writable), outside(a.caches), outside(a.state)
	return a
}

func listable(dir string) bool { return unix.Access(dir+"/", unix.R_OK|unix.X_OK) == nil }
