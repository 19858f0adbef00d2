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
	workspaces       []Workspace
	guarded          []place // their real directories, under all their names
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
	sealed           []place             // those of protected that are not Held
	held             []heldPlace
	heldStore        HeldStore
}

func (a areas) inWorkspace(path string) bool {
	return slices.ContainsFunc(a.workspaces, func(w Workspace) bool {
		return containment.Within(w.Dir, path) || containment.Within(w.Mount, path)
	})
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

// anchors returns the workspaces that lie in a writable root. Under Landlock one that is
// mounted in place is safe. Any other is not: rules follow inodes, so a writable neighbour
// could be renamed to its path.
func (a areas) anchors(backend Backend) (dirs []string) {
	for _, w := range a.workspaces {
		if withinAny(a.writable, w.Dir) && (backend != Landlock || w.Mount != w.Dir) {
			dirs = append(dirs, w.Dir)
		}
	}
	return dirs
}

// survey resolves the paths of s and drops those that a daemon governs.
func survey(s Spec, h host) areas {
	a := areas{workspaces: s.Workspaces, stateKeys: map[string][]string{}}
	for _, w := range s.Workspaces {
		a.guarded, a.socket = append(a.guarded, place{path: w.Dir, exists: true, dir: true}), append(a.socket, h.existing(w.Socket)...)
	}
	a.guarded, a.runtime = h.withAliases(a.guarded), h.withAliases(h.existing(s.Runtime))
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
		a.sealed = append(a.sealed, h.locate(path))
	}
	a.sealed = h.withAliases(append(a.sealed, h.existing(s.Supplies)...))
	a.surveyHeld(s, h)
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
	a.git = unlinked(s.Git.Paths...)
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
