package sandbox

import (
	"path/filepath"
	"slices"

	"guardfs/containment"
)

// Conceals reports whether the command may be unable to read all of the file at
// path, so that no copy of it belongs in Supplies.
func (s Spec) Conceals(path string) bool {
	h, err := inspectHost()
	if err != nil {
		return true
	}
	a, p := survey(s, h), h.locate(path)
	l, _ := arrange(a, h)
	// The daemon decides what can be read in the workspace.
	return withinAny(a.guarded, p.path) || a.inWorkspace(p.path) || slices.ContainsFunc(append(p.links, p.path), func(name string) bool {
		return slices.Contains([]op{opEmpty, opFresh, opBlank, opCopy}, l.at(name).Op)
	})
}

// addSupplied shows the run its Supplies, and their parts at the Supplied paths.
func (l layout) addSupplied(s Spec, h host) {
	confined := s.Mode != containment.FullAccess
	for _, dir := range h.existing(s.Supplies) {
		if confined {
			l.add(opReadOnly, dir.path, dir.path)
		}
	}
	for path, source := range s.Supplied {
		target := h.locate(path)
		if s.InWorkspace(target.path) || !target.exists && (!confined || !l.makeRoom(target)) {
			continue
		}
		l.add(opReadOnly, target.path, h.locate(source).path)
	}
}

// makeRoom lets a missing path take a mount. That freezes the directory above it,
// so it reports false for one that the command may change, or that cannot be listed.
func (l layout) makeRoom(missing place) bool {
	switch above := l.at(missing.base); {
	case missing.base == "/" || !listable(missing.base) || !above.readOnly():
		return false
	case above.Target != missing.base || !above.synthetic():
		l.add(opShadow, missing.base, "")
	}
	// In a scratch directory, those on the way would otherwise be writable.
	for dir := filepath.Dir(missing.path); dir != missing.base; dir = filepath.Dir(dir) {
		l.add(opEmpty, dir, "")
	}
	return true
}
