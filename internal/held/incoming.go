package held

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/patch"
)

// Incoming is a change that was made elsewhere, as in a draft.
type Incoming struct {
	Path, Session string
	// Was is what it started from. Without a sum, that is the real file as it is.
	Was, Want filestate.State
	Open      func() (*os.File, error)
	// Tracked is set if git's index had the path before.
	Tracked bool
}

// Keep holds such a change.
func (l *Layer) Keep(in Incoming) error {
	if in.Want.Size > patch.MaxSize {
		return patch.ErrTooLarge
	} else if err := l.Hold(in.Path, in.Session); err != nil {
		return err
	}
	if own, _ := filestate.Look(l.files, in.Path); !own.IsDir() || !in.Want.IsDir() {
		if err := errors.Join(l.Erase(in.Path), l.put(in)); err != nil {
			return err
		}
	}
	record := l.records[in.Path]
	if !in.Was.IsFile() || in.Was.Sum.Known() {
		record.Base = contentOf(in.Was)
	}
	record.Tracked = in.Tracked
	return l.Update(record)
}

func (l *Layer) put(in Incoming) error {
	switch {
	case !in.Want.Exists():
		return nil
	case in.Want.Kind() == unix.S_IFLNK:
		return l.tree.Symlink(in.Want.Target, in.Path)
	case in.Want.IsDir():
		return errors.Join(l.tree.Mkdir(in.Path, 0o700), l.resemble(in.Path, in.Want))
	}
	from, err := in.Open()
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := l.tree.OpenFile(in.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer to.Close()
	return errors.Join(filestate.Copy(int(to.Fd()), int(from.Fd()), in.Want.Size), to.Sync(), l.resemble(in.Path, in.Want))
}
