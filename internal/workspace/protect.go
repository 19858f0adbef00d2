package workspace

import (
	"bytes"
	"path"
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/protect"
	"guardfs/internal/tree"
)

// The checks in this file keep a session from planting what later runs outside.
// A mode is the S_IFMT bits of what is at a path.

func (w *Workspace) has(path string) bool {
	fd, err := w.root.Open(path, unix.O_PATH)
	if err == nil {
		unix.Close(fd)
	}
	return err != unix.ENOENT && err != unix.ENOTDIR && err != unix.ELOOP
}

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
	fd, err := r.w.root.Open(from, unix.O_PATH)
	if err == unix.ENOENT {
		return nil
	} else if err != nil {
		return err
	}
	var st unix.Stat_t
	err = unix.Fstat(fd, &st)
	unix.Close(fd)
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

// mayHold judges the content of the file at from, for the path to. The tree is
// held exclusively, so a handle that is open on it is checked again before its
// next write.
func (r *request) mayHold(from, to string, g protect.Guard, old []byte) error {
	return r.w.withFileAt(from, nil, func(s subject) error {
		if s.file == nil || s.st.Nlink != 1 {
			return r.refuse(protected(to, g.Rule+", so it must be a regular file with one name"))
		}
		content, err := readSmall(s.fd)
		if err != nil {
			return err
		}
		return r.mayContain(to, g, old, content)
	})
}

func (r *request) mayContain(path string, g protect.Guard, old, content []byte) error {
	if g.Kind != protect.Sealed {
		if objection := r.Rights.Protection().Objection(g.Kind, path, old, content); objection != "" {
			return r.refuse(protected(path, objection))
		}
		return nil
	}
	const gitsChunk = 16 << 10
	twin, err := r.w.readSmall(g.Twin)
	if err != nil || !bytes.HasPrefix(twin, content) || len(content) != len(twin) && len(content)%gitsChunk != 0 {
		return r.refuse(protected(path, g.Rule))
	}
	return nil
}

// readSmall reads a regular file, up to just past what can be judged.
func readSmall(fd int) ([]byte, error) {
	readable, err := containment.Reopen(fd, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	defer unix.Close(readable)
	var st unix.Stat_t
	if err := unix.Fstat(readable, &st); err != nil {
		return nil, err
	}
	content := make([]byte, min(st.Size, protect.MaxContent+1))
	n, err := unix.Pread(readable, content, 0)
	return content[:max(n, 0)], err
}

func (w *Workspace) readSmall(path string) ([]byte, error) {
	fd, err := w.root.Open(path, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return readSmall(fd)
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

// watched is a protected path whose content decides.
type watched struct {
	protect.Guard
	path string
}

// mayEdit judges writing to a file. It returns the names at which each write
// must be judged by its result.
func (r *request) mayEdit(paths []string) (watch []watched, err error) {
	if err := r.mayAlter(paths, unix.S_IFREG); err != nil {
		return nil, err
	}
	for _, path := range paths {
		if g := r.guard(path, unix.S_IFREG); g.Kind != protect.Free {
			watch = append(watch, watched{g, path})
		}
	}
	return watch, nil
}

// mayResultIn judges an edit of a watched file by what it would hold afterwards.
func (r *request) mayResultIn(s subject, watch []watched, e edit) error {
	if e.write == nil && !e.truncates {
		return unix.EOPNOTSUPP // the caller falls back on plain writes
	}
	old, err := readSmall(s.fd)
	if err != nil {
		return err
	}
	content := e.result(old, protect.MaxContent)
	for _, w := range watch {
		// A refused write after it would leave the settings lost.
		if w.Kind == protect.Config && len(content) < len(old) {
			return r.refuse(protected(w.path, w.Rule+", which git config can change but nothing may truncate"))
		}
		if err := r.mayContain(w.path, w.Guard, old, content); err != nil {
			return err
		}
	}
	return nil
}
