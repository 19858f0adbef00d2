package held

import (
	"errors"
	"fmt"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/patch"
)

// MaxPaths is how many paths one layer holds.
const MaxPaths = 10_000

// Why a path cannot be held.
var (
	ErrTooMany = fmt.Errorf("%d paths are held already", MaxPaths)
	ErrSpecial = errors.New("it is no file, directory or symlink")
)

// Hold begins a change of a path, unless it is held already: the layer gets a copy of what is there.
func (l *Layer) Hold(file, session string) error {
	if l.Has(file) {
		return nil
	} else if len(l.records) >= MaxPaths {
		return ErrTooMany
	}
	actual, err := look(l.real, file)
	switch {
	case err != nil:
		return err
	case actual.Size > patch.MaxSize:
		return patch.ErrTooLarge
	case actual.Exists() && !actual.IsFile() && !actual.IsDir() && actual.Kind() != unix.S_IFLNK:
		return ErrSpecial
	}
	if err := l.MakeDirs(path.Dir(file)); err != nil {
		return err
	}
	if actual, err = l.mirror(file, actual); err != nil {
		return err
	}
	return l.Update(NewRecord(file, contentOf(actual), session))
}

// MakeDirs gives the layer a directory, to put held paths in.
func (l *Layer) MakeDirs(dir string) error {
	files, err := l.Files()
	if err != nil || dir == "." {
		return err
	}
	if own, _ := filestate.Look(files, dir); own.IsDir() {
		return nil
	} else if l.Has(dir) {
		return unix.ENOENT
	}
	if err := errors.Join(l.MakeDirs(path.Dir(dir)), l.Erase(dir)); err != nil {
		return err
	}
	return l.tree.Mkdir(dir, 0o755)
}

// KeepOpen gives a held directory its owner's permissions back. Without them, what is in it could be neither read nor dropped.
func (l *Layer) KeepOpen(dir string) error {
	own, err := filestate.Look(l.files, dir)
	if !own.IsDir() || own.Mode&0o700 == 0o700 {
		return err
	}
	return l.tree.Chmod(dir, os.FileMode(contentOf(own).Mode).Perm())
}

// mirror makes the layer's path as the real one is, and returns what that was.
func (l *Layer) mirror(file string, actual filestate.State) (filestate.State, error) {
	own, err := look(l.files, file)
	switch {
	case err != nil:
		return actual, err
	case own.IsDir() && !actual.IsDir() && l.Leads(file):
		return actual, nil // what is held below makes it a directory
	case own.IsDir() && actual.IsDir():
		return actual, l.resemble(file, actual)
	case contentOf(own) == contentOf(actual):
		return actual, nil // an earlier copy, which the kernel may know
	}
	switch err = l.Erase(file); {
	case err != nil || !actual.Exists():
		return actual, err
	case actual.Kind() == unix.S_IFLNK:
		return actual, l.tree.Symlink(actual.Target, file)
	case actual.IsDir():
		err = l.tree.Mkdir(file, 0o700)
	default:
		actual, err = l.copy(file)
	}
	if err != nil {
		return actual, err
	}
	return actual, l.resemble(file, actual)
}

// copy copies the real file. The sum is the copy's, in case the file changes meanwhile.
func (l *Layer) copy(file string) (actual filestate.State, err error) {
	from, err := l.real.OpenFile(file)
	if err != nil {
		return actual, err
	}
	defer from.Close()
	if actual, err = filestate.Describe(int(from.Fd())); err != nil {
		return actual, err
	}
	to, err := l.tree.OpenFile(file, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return actual, err
	}
	defer to.Close()
	containment.CopyAttributes(int(to.Fd()), int(from.Fd()))
	if err = filestate.Copy(int(to.Fd()), int(from.Fd()), actual.Size); err == nil {
		actual.Sum, err = filestate.Hash(int(to.Fd()), actual.Size)
	}
	return actual, err
}

func (l *Layer) resemble(file string, actual filestate.State) error {
	_ = l.tree.Lchown(file, int(actual.UID), int(actual.GID)) // only root may give a file away
	return errors.Join(l.tree.Chmod(file, os.FileMode(contentOf(actual).Mode).Perm()), l.tree.Chtimes(file, time.Time{}, time.Unix(0, actual.Mtime)))
}
