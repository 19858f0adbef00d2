package workspace

import (
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/draft"
	"guardfs/internal/refusal"
	"guardfs/internal/rules/protect"
)

// The caller's rights, as the first two checks apply them.

// contain refuses a change to a path that the caller may not write.
func (r *Request) contain(path string) error {
	if !r.Rights.Rules.Allows(path) {
		return r.refuse(r.wording().NotWritable(path, r.Rights.Policy.Containment))
	}
	return r.SpareState(path, false)
}

// Contain is contain for several paths.
func (r *Request) Contain(paths []string) error {
	for _, path := range paths {
		if err := r.contain(path); err != nil {
			return err
		}
	}
	return nil
}

// IsScratch reports whether the caller's policy makes a file scratch.
func (r *Request) IsScratch(file string) bool {
	return r.w.recorder.IsScratch(r.Rights, file, false)
}

func (r *Request) forBacking() draft.Request {
	return draft.Request{Attempt: &r.Attempt, Caller: r.Caller, Rules: r}
}

// containLinks keeps a confined session from changing a file that also has a
// name outside the workspace. It gives s all the file's names. They are counted
// under the file's lock, which a link or an unlink through the mount needs.
func (r *Request) containLinks(s *subject) error {
	if r.Run == nil || !r.protects() {
		return nil
	}
	var st unix.Stat_t
	if err := unix.Fstat(s.FD, &st); err != nil || st.Nlink == 0 {
		return err
	}
	paths := slices.DeleteFunc(slices.Clone(s.Paths), func(path string) bool { return !r.w.tree.LeadsTo(path, s.ID) })
	paths = r.w.tree.KnownLinks(s.ID, &st, paths)
	switch isolated, scanned := !r.w.backing.WritesThrough(), r.Tried(tree.ScanForLinks); {
	case len(paths) == 0 && isolated:
		return nil // a real file keeps its count when a draft removes it
	case len(paths) >= int(st.Nlink), scanned && isolated:
		s.Paths = paths
		return r.Contain(paths)
	case !scanned:
		return r.w.tree.SeekLinks(&r.Attempt, &st, s.Paths[0])
	}
	return r.refuse(refusal.LinkedOutside(s.Paths[0]))
}

func (r *Request) protects() bool { return r.Rights.Rules.Mode != containment.FullAccess }

// checker returns the caller's protected and hidden paths. Pass its answers to deny.
func (r *Request) checker() protect.Checker {
	c := protect.Checker{Root: r.w.root, Writes: r.w.files, CopiesTwins: r.isGit() || r.origin == FromDraft, Holds: r.holds() && !r.lands}
	if r.protects() {
		if c.Rules = r.Rights.Protection(); r.w.held {
			c.Rules = c.Rules.Unsealed()
		}
	}
	return c
}

// mayOpen refuses a file that is hidden under any name that it has or had. The
// file need not be locked. Pass its answer to deny.
func (r *Request) mayOpen(s subject) error {
	c := r.checker()
	if !c.Hides() {
		return nil
	}
	id := filestate.IDOf(s.Stat)
	if len(s.Paths) > 0 {
		id = r.w.tree.Identify(s.Paths[0], id)
	}
	names := r.w.tree.KnownLinks(id, s.Stat, s.Paths)
	if len(names) < int(s.Stat.Nlink) && !r.Rights.LinksScanned.Load() {
		return r.Later(func() {
			r.w.tree.ScanLinks()
			r.Rights.LinksScanned.Store(true) // not before: another open would pass meanwhile
		})
	}
	return c.Open(s.Paths, slices.Concat(names, r.w.hidden.Former(id, s.FD)))
}
