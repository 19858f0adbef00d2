package protect

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/refusal"
)

// Checker judges one caller's changes, so that it plants nothing that later runs
// outside. It changes nothing.
// A refusal is an *api.Error or a *Holdable, and any other error is the real directory's. A mode is
// the S_IFMT bits of what is at a path.
type Checker struct {
	// Rules is nil for a caller that nothing is protected from.
	Rules *Rules
	Root  *containment.Root
	// CopiesTwins is set for a caller that may copy a sealed path of the top of the
	// workspace further down, as git does when it checks out a worktree.
	CopiesTwins bool
	// Holds is set for a caller whose changes can be held. A file then waits there even
	// if it could be removed, or could turn out to be a twin.
	Holds bool
	// Writes lets a write that is under way end before a file's content is judged.
	Writes interface {
		AwaitWrite(path string, id filestate.ID, locked []filestate.ID)
	}
	// Locked has the files whose locks the caller holds, so that none is under way.
	Locked [2]filestate.ID
}

// Has reports whether anything may be at path.
func (c Checker) Has(path string) bool {
	fd, err := c.Root.Open(path, unix.O_PATH)
	if err == nil {
		unix.Close(fd)
	}
	return !filestate.Missing(err)
}

func (c Checker) guard(path string, mode uint32) Guard {
	if c.Rules == nil {
		return Guard{}
	}
	return c.Rules.Guard(path, mode == unix.S_IFDIR, c.Has)
}

func (c Checker) copiesTwin(g Guard, mode uint32) bool {
	return g.Twin != "" && c.CopiesTwins && (!c.Holds || mode == unix.S_IFDIR) && c.Has(g.Twin)
}

func protected(path, why string) error {
	return refusal.At(gate.SandboxDenied, path,
		"is protected, because it could run something outside the sandbox: "+why+". Ask the user to make this change.")
}

// Holdable refuses a change in the real directory, which may be held instead.
type Holdable struct{ Path, Rule string }

func (h *Holdable) Error() string { return h.Refusal().Error() }

// Refusal is the answer where the change is not held.
func (h *Holdable) Refusal() error { return protected(h.Path, h.Rule) }

// sealed refuses a change of what has that guard and mode.
func sealed(path string, g Guard, mode uint32) error {
	if g.holdable() && (mode == unix.S_IFREG || mode == unix.S_IFDIR || mode == unix.S_IFLNK) {
		return &Holdable{path, g.Rule}
	}
	return protected(path, g.Rule)
}

// Final turns a Holdable into its refusal.
func Final(err error) error {
	if h, ok := errors.AsType[*Holdable](err); ok {
		return h.Refusal()
	}
	return err
}

// Add judges making a new, empty thing at a path. Target is a symlink's.
func (c Checker) Add(path string, mode uint32, target string) error {
	if err := c.mayReveal(path, mode); err != nil || c.Rules == nil {
		return err
	}
	return c.mayPlace(c.guard(path, mode), path, mode, target, c.Has)
}

// AddDirs judges making dir, and each directory between it and parent, which exists.
func (c Checker) AddDirs(parent, dir string) error {
	if dir == parent {
		return nil
	}
	// What protects a directory protects all below it, so the deepest speaks for
	// the chain. Only the uppermost has neighbours that its name could affect.
	free := c.guard(dir, unix.S_IFDIR).Kind == Free
	for slash := strings.LastIndexByte(dir, '/'); slash >= 0 && dir[:slash] != parent; slash = strings.LastIndexByte(dir, '/') {
		if !free {
			if err := c.Add(dir, unix.S_IFDIR, ""); err != nil {
				return err
			}
		}
		dir = dir[:slash]
	}
	return c.Add(dir, unix.S_IFDIR, "")
}

// Change is what one path is to hold, among many that change together.
type Change struct {
	Path string
	// Was and Will are modes, or 0 for nothing.
	Was, Will uint32
	// Target is a symlink's.
	Target string
	// Open opens a regular file's new content. It is called only if that decides.
	Open func() (*os.File, error)
}

// Change judges one change in the tree that all will give, where then says what exists.
func (c Checker) Change(change Change, then Has) error {
	if c.Rules == nil {
		return nil
	}
	path, mode := change.Path, change.Will
	if change.Was != 0 {
		if err := c.Remove(path, change.Was); err != nil || mode == 0 {
			return err
		}
	}
	if err := c.mayReveal(path, mode); err != nil {
		return err
	}
	g := c.Rules.Guard(path, mode == unix.S_IFDIR, then)
	if err := c.mayPlace(g, path, mode, change.Target, then); err != nil || g.Kind == Free || mode != unix.S_IFREG {
		return err
	}
	f, err := change.Open()
	if err != nil {
		return err
	}
	defer f.Close()
	content, err := read(int(f.Fd()))
	if err != nil {
		return err
	}
	old, _ := c.readPath(path) // there may be none
	return c.mayContain(path, g, old, content)
}

// mayPlace judges making a new, empty thing at a path with that guard, in a tree
// where has says what exists.
func (c Checker) mayPlace(g Guard, path string, mode uint32, target string, has Has) error {
	switch {
	case g.Kind == Free:
	case g.Kind == Sealed && mode != unix.S_IFLNK && c.copiesTwin(g, mode):
	case g.Kind == Sealed || g.Kind == Hook || mode != unix.S_IFREG:
		return sealed(path, g, mode)
	}
	return c.mayName(path, mode, target, has)
}

// mayName judges what a name does to the paths around it.
func (c Checker) mayName(file string, mode uint32, target string, has Has) error {
	const leadsIn = "a symlink there could lead to a protected path"
	switch {
	case mode == unix.S_IFLNK && !MayBeSymlink(file, target) && !c.Rules.isHeldHook(file, has):
		return protected(file, leadsIn)
	case mode == unix.S_IFLNK && c.Rules.LeadsIn(file):
		return &Holdable{file, leadsIn}
	case !MakesGitDir(path.Base(file)):
		return nil
	}
	then := func(other string) bool { return other == file || has(other) }
	for _, name := range GitEntries {
		sibling := path.Join(path.Dir(file), name)
		if err := c.mayBecome(sibling, sibling, then); err != nil {
			return Final(err)
		}
	}
	return nil
}

// mayBecome judges what is at from, and all below it, being at to in a tree
// where then says what exists.
func (c Checker) mayBecome(from, to string, then Has) error {
	fd, err := c.Root.Open(from, unix.O_PATH)
	if err == unix.ENOENT {
		return nil
	}
	var st unix.Stat_t
	if err == nil {
		err = unix.Fstat(fd, &st)
		unix.Close(fd)
	}
	if err == nil {
		err = c.mayTurnInto(from, to, st.Mode&unix.S_IFMT, then)
	}
	if err != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return err
	}
	walked := tree.Walk(c.Root, from, func(below string, entry fuse.DirEntry) bool {
		if err == nil {
			err = c.mayTurnInto(below, to+below[len(from):], entry.Mode, then)
		}
		return err == nil
	})
	if err == nil && walked != nil {
		return protected(from, "part of it cannot be listed, and may hold a protected path")
	}
	return err
}

// mayTurnInto judges one file inside a directory that moves or changes nature.
func (c Checker) mayTurnInto(from, to string, mode uint32, then Has) error {
	rules := c.Rules
	was, will := c.guard(from, mode), rules.Guard(to, mode == unix.S_IFDIR, then)
	if pattern, hidden := rules.Hidden(from); hidden && mode == unix.S_IFREG && from != to {
		return hiddenFile(from, pattern)
	}
	switch {
	case from == to && was.Kind == will.Kind:
		return nil
	case was.Kind == Sealed && was.Twin == "" && from != to:
		return sealed(from, was, mode)
	case will.Kind == Free && mode == unix.S_IFLNK && (!rules.LeadsIn(from) && InGitDir(from) == "" ||
		InGitDir(from) != InGitDir(to)):
		return c.mayName(to, mode, "", c.Has)
	case will.Kind == Free:
		return nil
	case will.Kind == Pointer, will.Kind == Config && (was.Kind != will.Kind ||
		// While it was away, what it leads to was not protected.
		InOwnGitDir(to) && !InOwnGitDir(from)):
		return c.mayHold(from, to, will, nil)
	case will.Kind == Sealed && (was.Kind != Sealed || will.Twin == ""):
		return sealed(to, will, mode)
	case was.Kind != will.Kind:
		return protected(to, will.Rule)
	}
	return nil
}

// Remove judges removing a path. Removing plants nothing, so only what the
// top of the workspace relies on has to stay.
func (c Checker) Remove(path string, mode uint32) error {
	if g := c.guard(path, mode); g.Kind == Sealed && g.Twin == "" || c.Holds && g.holdable() && (mode == unix.S_IFREG || mode == unix.S_IFLNK) {
		return sealed(path, g, mode)
	}
	return c.mayReveal(path, mode)
}

// Rename judges moving what is at from, of that mode, to another path. With
// ifEmptied, it passes only if the caller empties the file first.
func (c Checker) Rename(from, to string, mode uint32) (ifEmptied bool, err error) {
	if c.Rules == nil {
		return false, nil
	}
	if err := c.Remove(from, mode); err != nil {
		return false, err
	}
	if err := c.mayReveal(to, mode); err != nil {
		return false, err
	}
	then := func(other string) bool {
		if containment.Within(to, other) {
			other = from + other[len(to):]
		}
		return c.Has(other)
	}
	switch g := c.guard(to, mode); {
	case g.Kind == Config && c.isNeedlessWorktree(from, to):
		ifEmptied = true
	case g.Kind == Config || g.Kind == Pointer:
		old, _ := c.readPath(to) // there may be none
		err = c.mayHold(from, to, g, old)
	case g.Kind != Free:
		err = sealed(to, g, mode)
	case mode == unix.S_IFDIR && c.Rules.MoveMatters(from, to, then):
		err = c.mayBecome(from, to, then)
	}
	if err != nil {
		return false, err
	}
	return ifEmptied, c.mayName(to, mode, "", c.Has)
}

// Link judges giving a file another name.
func (c Checker) Link(paths []string, to string, mode uint32) error {
	if c.Rules == nil {
		return nil
	}
	if err := c.Add(to, mode, ""); err != nil {
		return Final(err)
	}
	for _, path := range append(slices.Clip(paths), to) {
		if g := c.guard(path, mode); g.Kind != Free {
			return protected(path, g.Rule)
		}
	}
	return nil
}

// Alter judges a change of attributes. One could make a hook executable.
func (c Checker) Alter(paths []string, mode uint32) error {
	for _, path := range paths {
		switch g := c.guard(path, mode); {
		case g.Kind != Sealed && g.Kind != Hook || c.copiesTwin(g, mode):
		case len(paths) > 1: // a request does not say by which name it came
			return protected(path, g.Rule)
		default:
			return sealed(path, g, mode)
		}
	}
	return nil
}
