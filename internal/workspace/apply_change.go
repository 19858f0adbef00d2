package workspace

import (
	"cmp"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/history/journal"
	"guardfs/internal/history/recorder"
)

// make makes one change of a batch. The paths are held exclusively, so the first
// of a step leaves any wait to its caller. A later one waits a few milliseconds at most.
func (a *applier) make(c *replace.Change, f *replace.File, first bool) (err error) {
	try := func() error {
		return a.inParent(cmp.Or(c.From, c.Path), c, func(at replace.At) error {
			return a.w.files.WithFileIn(at.Dir, at.Name, cmp.Or(c.From, c.Path), func(s subject) (err error) {
				if now := recorder.StateOf(s.FD, s.Stat); !c.Finds(now) {
					return replace.ErrChanged
				}
				kept := recorder.Pending{Author: a.author()}
				defer func() { kept.Finish(err) }()
				return a.change(&kept, c, s, at, f)
			})
		})
	}
	if first {
		err = try()
	} else {
		a.waited = 0
		err = a.w.tree.Do(&a.Attempt, try)
	}
	switch err {
	case nil:
		for _, file := range [...]string{c.Path, c.From} {
			if file != "" {
				a.w.tree.InvalidatePath(file, !c.SameContent)
				a.dirs[path.Dir(file)] = struct{}{}
			}
		}
	case unix.EEXIST, unix.ENOENT, unix.ENOTDIR, unix.ELOOP:
		return replace.ErrChanged
	}
	return err
}

// inParent runs step on a path's place. Unless the change is plain, a read-only
// directory is opened up meanwhile.
func (a *applier) inParent(file string, c *replace.Change, step func(replace.At) error) (err error) {
	at := replace.At{DirPath: path.Dir(file), Name: path.Base(file)}
	// Going down from the last one keeps a deep chain of directories linear.
	if below, ok := strings.CutPrefix(at.DirPath, a.dir.DirPath+"/"); ok && c.Plain && len(below) < unix.PathMax {
		at.Dir, err = containment.OpenBeneath(a.dir.Dir, below, unix.O_PATH|unix.O_DIRECTORY, 0)
	} else {
		at.Dir, err = a.w.root.Open(at.DirPath, unix.O_PATH|unix.O_DIRECTORY)
	}
	if err != nil {
		return err
	}
	defer func() {
		a.closeDir()
		a.dir = at
	}()
	if !c.Plain && file != "." {
		defer replace.OpenUp(at.Dir)()
	}
	return step(at)
}

func (a *applier) closeDir() {
	if a.dir.DirPath != "" {
		unix.Close(a.dir.Dir)
		a.dir = replace.At{}
	}
}

// change acts on s, which is at the place and is what c expects there.
func (a *applier) change(kept *recorder.Pending, c *replace.Change, s subject, at replace.At, f *replace.File) error {
	switch {
	case c.From != "":
		return a.inParent(c.Path, c, func(to replace.At) error {
			if err := kept.WillRename(a.w.files, [2]recorder.End{{Locked: s, Path: c.From}, {Path: c.Path}}); err != nil {
				return err
			}
			if c.Found.IsDir() { // its entry for its parent changes
				defer replace.OpenUp(s.FD)()
			}
			return replace.Move(at, to, 0)
		})
	case c.SameContent:
		defer kept.Altering(s)()
		defer unix.Fstat(s.FD, s.Stat) //nolint:errcheck // Then the change goes unrecorded.
		return replace.SetRights(s.FD, c.Want)
	case c.Found.IsDir():
		return a.unlink(kept, s, at, unix.AT_REMOVEDIR)
	case !c.Want.Exists():
		return a.unlink(kept, s, at, 0)
	}
	var old *replace.Old
	if c.Found.Exists() {
		if err := kept.WillRemove(journal.Replace, s, at); err != nil {
			return err
		}
		if old = &(replace.Old{State: filestate.Of(s.FD, s.Stat), Unshared: -1}); kept.Displaced.File != nil {
			old = &kept.Displaced.Old
		}
	}
	if c.Want.IsFile() {
		return a.place(kept, c, s, at, old, f)
	}
	if !c.Unrecorded {
		if err := kept.WillAppear(c.Path, filestate.State{Mode: c.Want.Mode, UID: c.Want.UID, GID: c.Want.GID, Links: 1, Target: c.Want.Target}); err != nil {
			return err
		}
	}
	return a.w.stage.Make(c, at, old)
}

// place puts a regular file in the place of s, or of nothing.
func (a *applier) place(kept *recorder.Pending, c *replace.Change, s subject, at replace.At, old *replace.Old, f *replace.File) (err error) {
	switch {
	case c.LinkTo != "":
		if f, err = a.openLinked(c); err == nil {
			defer f.Close()
		}
	case c.KeepTime:
		err = filestate.SetMtime(f.FD(), c.Want.Mtime)
	default:
		err = f.Touch()
	}
	if err != nil {
		return err
	}
	state, err := f.Describe()
	if err == nil && !c.Unrecorded {
		if err = kept.WillAppear(c.Path, state); err == nil && c.LinkTo == "" {
			kept.WillLeave(c.Path, nil, f.FD(), state, old != nil)
		}
	}
	if err == nil {
		err = a.w.stage.Place(f, at, old)
	}
	if err != nil {
		return err
	}
	if a.placed[c.Path] = state; a.As == "" {
		a.wrote(c, s, f, state)
	}
	return nil
}

// openLinked opens the file that is to get another name, if it is still the one that was meant.
func (a *applier) openLinked(c *replace.Change) (*replace.File, error) {
	fd, err := a.w.root.Open(c.LinkTo, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	want := cmp.Or(a.placed[c.LinkTo], c.Want)
	f := &replace.File{File: os.NewFile(uintptr(fd), c.LinkTo), Sum: want.Sum}
	if now, err := filestate.Describe(fd); err != nil || !now.Unmodified(want) {
		f.Close()
		return nil, replace.ErrChanged
	}
	return f, nil
}

// wrote gives the caller's own file, which took the place of old, its version.
func (a *applier) wrote(c *replace.Change, old subject, f *replace.File, state filestate.State) {
	if c.LinkTo == "" {
		if a.version = (&gate.Version{Author: a.Author, Made: a.now}); state.Sum.Known() {
			a.version.SetHash(gate.Hash(state.Sum))
		}
	}
	// If someone outside has written to it already, the earlier stamp makes that noticed.
	var st unix.Stat_t
	_ = unix.Fstat(f.FD(), &st)
	st.Size, st.Mtim = state.Size, unix.NsecToTimespec(state.Mtime)
	s := a.w.files.LockNew(state.ID, f.FD(), &st, []string{c.Path})
	defer a.w.files.Unlock(s)
	a.w.recorder.EndEdit(s)
	if s.Installed(a.Session, a.version); old.File == nil {
		a.Actor().Created(c.Path, a.version)
	} else {
		a.Actor().Wrote(old.View(), a.version)
		_ = unix.Fstat(old.FD, old.Stat)
		a.w.backing.Touched(old)
		old.Touched(a.Session)
	}
	if a.Placed(s); c.LinkTo == "" {
		a.w.events.Emit(api.Wrote, a.Caller, c.Path, s.Token)
	}
}
