package draft

import (
	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/patch"
)

// Patch returns what the draft did to a path, as a patch on its base. It is nil
// for what git would not see.
func (c Change) Patch() ([]byte, error) {
	before, err := load(c.base.side, c.OpenBase)
	if err != nil {
		return nil, err
	}
	after, err := load(c.Want, c.Open)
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

func load(s side, open Opener) (patch.File, error) {
	content, err := ReadAll(s, open)
	if err != nil || !s.IsFile() && s.Kind() != unix.S_IFLNK {
		return patch.File{}, err
	}
	return patch.File{Mode: s.Mode, Content: content}, nil
}

// ReadAll returns a file's content or a symlink's target, if a patch could show that.
func ReadAll(s filestate.State, open Opener) ([]byte, error) {
	if !s.IsFile() {
		return []byte(s.Target), nil
	} else if s.Size > patch.MaxSize {
		return nil, patch.ErrTooLarge
	}
	f, err := open()
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return filestate.Read(int(f.Fd()), s.Size)
}
