package draft

import (
	"errors"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/patch"
)

// Patch returns what the draft did to a path, as a patch on its base. It is nil
// for what git would not see.
func (d *Draft) Patch(c Change) ([]byte, error) {
	if c.base.IsFile() && c.base.content == nil && c.Conflict != "" && !c.base.blind {
		return nil, errors.New("the real file has changed, and the version that the draft started from was not kept")
	}
	before, err := load(d.real, c.Path, c.base.side, c.base.content)
	if err != nil {
		return nil, err
	}
	after, err := load(d.upper, c.Path, c.Want, nil)
	if err != nil {
		return nil, err
	}
	return patch.Diff(c.Path, before, after), nil
}

// BeyondPatch reports a change that a patch tells only in part, or not at all: a
// FIFO, an owner, or more of a mode than whether a file is executable.
func (c Change) BeyondPatch() bool {
	was, will := c.Found, c.Want
	switch flipped := was.Mode ^ will.Mode; {
	case was.Kind() == unix.S_IFIFO || will.Kind() == unix.S_IFIFO:
		return true
	case !will.IsFile() && !will.IsDir():
		return false
	case was.Kind() != will.Kind():
		// A directory inherits the set-group-ID bit.
		return will.Mode&(unix.S_ISUID|unix.S_IWOTH) != 0 || will.IsFile() && will.Mode&unix.S_ISGID != 0
	case was.UID != will.UID || was.GID != will.GID:
		return true
	default:
		return flipped&^0o111 != 0 || flipped != 0 && (will.IsDir() || flipped&unix.S_IXUSR == 0)
	}
}

func load(root *containment.Root, file string, s side, content []byte) (_ patch.File, err error) {
	switch {
	case s.Kind() == unix.S_IFLNK:
		content = []byte(s.Target)
	case !s.IsFile():
		return patch.File{}, nil
	case s.Size > patch.MaxSize:
		err = patch.ErrTooLarge
	case content == nil:
		content, err = filestate.ReadPath(root, file, s.Size)
	}
	return patch.File{Mode: s.Mode, Content: content}, err
}
