package held

import (
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
)

// Plan returns what makes the changes, which are in the order of their paths, in the real directory.
func Plan(actual *containment.Root, changes []Change) []replace.Change {
	var removals, rest []replace.Change
	dirs := map[string]bool{".": true}
	var makeDirs func(dir string) (owner filestate.State)
	makeDirs = func(dir string) filestate.State {
		state, _ := filestate.Look(actual, dir)
		if dir == "." || state.IsDir() {
			return state
		}
		state = makeDirs(path.Dir(dir))
		if !dirs[dir] {
			dirs[dir] = true
			rest = append(rest, replace.Change{Path: dir, Want: filestate.State{Mode: unix.S_IFDIR | state.Mode&0o755, UID: state.UID, GID: state.GID}})
		}
		return state
	}
	for _, c := range changes {
		next := replace.Change{Path: string(c.Path), Found: c.Real, Want: c.Held}
		if c.Real.Exists() && (!c.Held.Exists() || c.Real.IsDir() != c.Held.IsDir()) {
			// A directory stays if something else has come into it, unless a file needs its name.
			removals = append(removals, replace.Change{Path: next.Path, Found: c.Real, IfEmpty: !c.Held.Exists()})
			next.Found = filestate.State{}
		}
		if !c.Held.Exists() {
			continue
		}
		owner := makeDirs(path.Dir(next.Path))
		if next.Found.Exists() {
			owner = next.Found
		}
		next.Want.Mode, next.Want.UID, next.Want.GID = c.mode(), owner.UID, owner.GID
		dirs[next.Path], next.SameContent = c.Held.IsDir(), next.Found.IsDir()
		if c.Held.IsFile() {
			next.Content = replace.Filled(c.fill)
		}
		rest = append(rest, next)
	}
	slices.Reverse(removals)
	return append(removals, rest...)
}

// mode is the held one, with no set-ID bit. A file that was made anew leaves the real one's permissions alone.
func (c Change) mode() uint32 {
	if !c.Chmod && c.Real.IsFile() && c.Held.IsFile() && (c.Real.Mode^c.Held.Mode)&unix.S_IXUSR == 0 {
		return contentOf(c.Real).Mode
	}
	return contentOf(c.Held).Mode
}

// Open opens the held file.
func (c Change) Open() (*os.File, error) { return c.Layer.files.OpenFile(string(c.Path)) }

// fill copies the held file, if it is still what was looked at.
func (c Change) fill(to *os.File) (filestate.Sum, error) {
	from, err := c.Open()
	if err != nil {
		return filestate.Sum{}, replace.ErrChanged
	}
	defer from.Close()
	if actual, err := c.Layer.real.OpenFile(string(c.Path)); err == nil {
		containment.CopyAttributes(int(to.Fd()), int(actual.Fd()))
		actual.Close()
	}
	if err := filestate.Copy(int(to.Fd()), int(from.Fd()), c.Held.Size); err != nil {
		return filestate.Sum{}, err
	}
	if now, _ := filestate.Describe(int(from.Fd())); now.Stamp != c.Held.Stamp {
		return filestate.Sum{}, replace.ErrChanged
	}
	return c.Held.Sum, nil
}

// Rebased returns the path's record as it is once the change has been applied.
func (c Change) Rebased(now Record) Record {
	now.Base = contentOf(c.Held)
	return now
}
