package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"guardfs/containment"
)

const (
	// copiesName is the directory, beside a Held file in a writable root, that is
	// covered to take the file's copy.
	copiesName = ".guardfs-held"
	// A Held path is copied at each start, so a larger one stays read-only.
	maxCopiedEntries, maxCopiedBytes = 256, 4 << 20
)

// heldPlace is a Held path. It is a dir also if it is missing and is to be one.
type heldPlace struct {
	place
	copyable bool
}

// heldReadOnly returns what Held adds to ReadOnly. That is all that remains of
// it wherever no copy is made.
func (s Spec) heldReadOnly(l locator) (paths []string) {
	for _, path := range s.Held {
		p := l.locate(path)
		if slices.ContainsFunc(s.ReadOnly, func(sealed string) bool { return containment.Within(l.locate(sealed).path, p.path) }) {
			continue
		}
		paths = append(paths, path)
		// Inside another run, the path leads to the copy already.
		if dir := filepath.Dir(p.path); filepath.Base(dir) == copiesName {
			paths = append(paths, dir+"/")
		} else if !p.dir && !strings.HasSuffix(path, "/") {
			paths = append(paths, filepath.Join(dir, copiesName)+"/")
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (a *areas) surveyHeld(s Spec, h host) {
	for _, path := range s.heldReadOnly(h.locator) {
		a.protected = append(a.protected, h.locate(path))
	}
	a.protected = slices.Concat(a.sealed, h.withAliases(a.protected))
	if a.heldStore = s.HeldStore; s.HeldStore.State != "" {
		a.heldStore.State = h.locate(s.HeldStore.State).path
	}
	for _, path := range s.Held {
		p := h.locate(path)
		p.dir = p.dir || !p.exists && strings.HasSuffix(path, "/")
		if !withinAny(a.guarded, p.path) && !a.inWorkspace(p.path) && !withinAny(a.hidden, p.path) {
			a.held = append(a.held, heldPlace{p, s.HeldStore.State != "" && (!p.exists || isSmall(p.path))})
		}
	}
	slices.SortFunc(a.held, func(p, q heldPlace) int { return strings.Compare(p.path, q.path) })
}

// isSmall reports whether path has only a few regular files and directories, all readable.
func isSmall(path string) bool {
	entries, bytes := 0, int64(0)
	return filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if entries++; !entry.IsDir() {
			bytes += info.Size()
		}
		if entries > maxCopiedEntries || bytes > maxCopiedBytes || entry.Type()&^fs.ModeDir != 0 || !mayRead(info) {
			return fs.ErrInvalid
		}
		return nil
	}) == nil
}

// mayRead reports whether the command could read a file without the helper's capabilities.
func mayRead(info fs.FileInfo) bool {
	return info.Mode()&0o004 != 0 || info.Mode()&0o400 != 0 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

// addHeld gives each held path a private copy, unless another rule covers it or
// something in it.
func (l layout) addHeld(a areas) (files []statePlan) {
	for _, p := range a.held {
		if slices.ContainsFunc(files, func(f statePlan) bool { return containment.Within(f.Path, p.path) }) {
			continue
		}
		at := l.at(p.path)
		inCache := (at.Op == opOverlay || at.Op == opFresh) && isAny(a.caches, at.Target)
		sealed := isAny(a.sealed, p.path) || holdsAny(p.path, a.sealed) || !inCache && withinAny(a.sealed, p.path)
		file := statePlan{Path: p.path, Copy: p.path, Top: at.Target, Overlay: inCache, Held: true, Dir: p.dir}
		switch {
		case p.copyable && !sealed && !l.hasBelow(p.path) && (inCache || at.readOnly() && l.addCopy(a, p.place, &file)):
			files = append(files, file)
		case inCache && p.exists:
			l.add(opReadOnly, p.path, p.path) // or its changes would be dropped unnoticed
		}
	}
	return files
}

// addCopy makes room for the copy of a read-only path, if it can, and says in file where that is.
func (l layout) addCopy(a areas, p place, file *statePlan) bool {
	dir := filepath.Dir(p.path)
	switch above := l.at(dir); {
	case p.dir && (p.exists || p.base != "/" && listable(p.base)):
		if !p.exists && l[p.base].Op != opScratch {
			l.add(opShadow, p.base, "")
		}
		file.Top = p.path
		l.add(opFresh, file.Top, "")
	case p.dir:
		return false
	case above.Op == opBind:
		// Nothing can be renamed onto a mountpoint. But a program that replaces its
		// settings follows a symlink first, as those who keep dotfiles need it to.
		file.Top = filepath.Join(dir, copiesName)
		file.Copy, file.Linked = filepath.Join(file.Top, filepath.Base(p.path)), true
		if !slices.ContainsFunc(a.protected, func(q place) bool { return q.path == file.Top && q.dir && len(q.links) == 0 }) {
			return false
		}
		l.add(opFresh, file.Top, "")
		l[p.path] = step{Op: opLink, Target: p.path, Content: []byte(file.Copy)}
	case above.readOnly() && dir != "/" && listable(dir):
		file.Top, file.Scratch = dir, true
		l.add(opScratch, dir, "")
	default:
		return false
	}
	return true
}

func (l layout) hasBelow(dir string) bool {
	for target := range l {
		if below(dir, target) {
			return true
		}
	}
	return false
}
