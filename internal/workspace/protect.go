package workspace

import (
	"path"
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/tree"
	"guardfs/internal/rules/protect"
)

// The checks in this file keep a session from planting what later runs outside.
// A mode is the S_IFMT bits of what is at a path.

func (r *request) protects() bool { return r.Rights.Rules.Mode != containment.FullAccess }

func (r *request) guard(path string, mode uint32) protect.Guard {
	if !r.protects() {
		return protect.Guard{}
	}
	return r.Rights.Protection().Guard(path, mode == unix.S_IFDIR, r.w.has)
}

// copiesTwin reports whether git is checking out, in a worktree further down,
// what the top of the workspace already has.
func (r *request) copiesTwin(g protect.Guard) bool {
	return g.Twin != "" && (r.isGit() || r.landing) && r.w.has(g.Twin)
}

// mayPlace judges making a new, empty thing at a path.
func (r *request) mayPlace(path string, mode uint32) error {
	if !r.protects() {
		return nil
	}
	return r.mayPlaceAs(r.guard(path, mode), path, mode, r.w.has)
}

// mayPlaceAs is mayPlace under that guard, in a tree where has says what exists.
func (r *request) mayPlaceAs(g protect.Guard, path string, mode uint32, has protect.Has) error {
	switch {
	case g.Kind == protect.Free:
	case g.Kind == protect.Sealed && mode != unix.S_IFLNK && r.copiesTwin(g):
	case g.Kind == protect.Sealed || g.Kind == protect.Hook || mode != unix.S_IFREG:
		return r.refuse(protected(path, g.Rule))
	}
	return r.mayName(path, mode, has)
}

// mayName judges what a name does to the paths around it.
func (r *request) mayName(file string, mode uint32, has protect.Has) error {
	if mode == unix.S_IFLNK && (r.Rights.Protection().LeadsIn(file) || !protect.MayBeSymlink(file, r.target)) {
		return r.refuse(protected(file, "a symlink there could lead to a protected path"))
	}
	if !protect.MakesGitDir(path.Base(file)) {
		return nil
	}
	then := func(other string) bool { return other == file || has(other) }
	for _, name := range protect.GitEntries {
		sibling := path.Join(path.Dir(file), name)
		if err := r.mayBecome(sibling, sibling, then); err != nil {
			return err
		}
	}
	return nil
}

// mayBecome judges what is at from, and all below it, being at to in a tree
// where then says what exists.
func (r *request) mayBecome(from, to string, then protect.Has) error {
	var st unix.Stat_t
	err := r.w.statAt(from, &st)
	if err == unix.ENOENT {
		return nil
	}
	if err == nil {
		err = r.mayTurnInto(from, to, st.Mode&unix.S_IFMT, then)
	}
	if err != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return err
	}
	walked := tree.Walk(r.w.root, from, func(below string, entry fuse.DirEntry) bool {
		if err == nil {
			err = r.mayTurnInto(below, to+below[len(from):], entry.Mode, then)
		}
		return err == nil
	})
	if err == nil && walked != nil {
		return r.refuse(protected(from, "part of it cannot be listed, and may hold a protected path"))
	}
	return err
}

// mayTurnInto judges one file inside a directory that moves or changes nature.
func (r *request) mayTurnInto(from, to string, mode uint32, then protect.Has) error {
	rules := r.Rights.Protection()
	was, will := r.guard(from, mode), rules.Guard(to, mode == unix.S_IFDIR, then)
	if pattern, hidden := rules.Hidden(from); hidden && mode == unix.S_IFREG && from != to {
		return r.refuse(hiddenFile(from, pattern))
	}
	switch {
	case from == to && was.Kind == will.Kind:
		return nil
	case was.Kind == protect.Sealed && was.Twin == "" && from != to:
		return r.refuse(protected(from, was.Rule))
	case will.Kind == protect.Free && mode == unix.S_IFLNK && (!rules.LeadsIn(from) && protect.InGitDir(from) == "" ||
		protect.InGitDir(from) != protect.InGitDir(to)):
		return r.mayName(to, mode, r.w.has)
	case will.Kind == protect.Free:
		return nil
	case will.Kind == protect.Pointer, will.Kind == protect.Config && (was.Kind != will.Kind ||
		// While it was away, what it leads to was not protected.
		protect.InOwnGitDir(to) && !protect.InOwnGitDir(from)):
		return r.mayHold(from, to, will, nil)
	case was.Kind != will.Kind || will.Kind == protect.Sealed && will.Twin == "":
		return r.refuse(protected(to, will.Rule))
	}
	return nil
}

// mayTake judges removing a path. Removing plants nothing, so only what the
// top of the workspace relies on has to stay.
func (r *request) mayTake(path string, mode uint32) error {
	if g := r.guard(path, mode); g.Kind == protect.Sealed && g.Twin == "" {
		return r.refuse(protected(path, g.Rule))
	}
	return r.mayReveal(path, mode)
}

// mayRename judges moving what is at from, of that mode, to another path.
func (r *request) mayRename(from, to string, mode uint32) error {
	if !r.protects() {
		return nil
	}
	if err := r.mayTake(from, mode); err != nil {
		return err
	}
	if err := r.mayReveal(to, mode); err != nil {
		return err
	}
	then := func(other string) bool {
		if containment.Within(to, other) {
			other = from + other[len(to):]
		}
		return r.w.has(other)
	}
	var err error
	switch g := r.guard(to, mode); {
	case g.Kind == protect.Config || g.Kind == protect.Pointer:
		old, _ := r.w.readSmall(to) // there may be none
		err = r.mayHold(from, to, g, old)
	case g.Kind != protect.Free:
		err = r.refuse(protected(to, g.Rule))
	case mode == unix.S_IFDIR && r.Rights.Protection().MoveMatters(from, to, then):
		err = r.mayBecome(from, to, then)
	}
	if err != nil {
		return err
	}
	return r.mayName(to, mode, r.w.has)
}

// mayLink judges giving a file another name.
func (r *request) mayLink(paths []string, to string, mode uint32) error {
	if !r.protects() {
		return nil
	}
	for _, path := range append(slices.Clip(paths), to) {
		if g := r.guard(path, mode); g.Kind != protect.Free {
			return r.refuse(protected(path, g.Rule))
		}
	}
	return nil
}

// mayAlter judges a change of attributes. One could make a hook executable.
func (r *request) mayAlter(paths []string, mode uint32) error {
	for _, path := range paths {
		if g := r.guard(path, mode); (g.Kind == protect.Sealed || g.Kind == protect.Hook) && !r.copiesTwin(g) {
			return r.refuse(protected(path, g.Rule))
		}
	}
	return nil
}
