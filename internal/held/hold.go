package held

import (
	"errors"
	"fmt"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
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
	real, err := look(l.real, file)
	switch {
	case err != nil:
		return err
	case real.Size > patch.MaxSize:
		return patch.ErrTooLarge
	case real.Exists() && !real.IsFile() && !real.IsDir() && real.Kind() != unix.S_IFLNK:
		return ErrSpecial
	}
	if err := l.MakeDirs(path.Dir(file)); err != nil {
		return err
	}
	if real, err = l.mirror(file, real); err != nil {
		return err
	}
	return l.write(Record{Format: format, Path: api.Path(file), Base: contentOf(real), Session: session, Time: time.Now()}, 0)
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

// mirror makes the layer's path as the real one is, and returns what that was.
func (l *Layer) mirror(file string, real filestate.State) (filestate.State, error) {
	own, err := look(l.files, file)
	switch {
	case err != nil:
		return real, err
	case own.IsDir() && !real.IsDir() && l.Leads(file):
		return real, nil // what is held below makes it a directory
	case own.IsDir() && real.IsDir():
		return real, l.resemble(file, real)
	case contentOf(own) == contentOf(real):
		return real, nil // an earlier copy, which the kernel may know
	}
	switch err = l.Erase(file); {
	case err != nil || !real.Exists():
		return real, err
	case real.Kind() == unix.S_IFLNK:
		return real, l.tree.Symlink(real.Target, file)
	case real.IsDir():
		err = l.tree.Mkdir(file, 0o700)
	default:
		real, err = l.copy(file)
	}
	if err != nil {
		return real, err
	}
	return real, l.resemble(file, real)
}

// copy copies the real file. The sum is the copy's, in case the file changes meanwhile.
func (l *Layer) copy(file string) (real filestate.State, err error) {
	from, err := l.real.OpenFile(file)
	if err != nil {
		return real, err
	}
	defer from.Close()
	if real, err = filestate.Describe(int(from.Fd())); err != nil {
		return real, err
	}
	to, err := l.tree.OpenFile(file, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return real, err
	}
	defer to.Close()
	containment.CopyAttributes(int(to.Fd()), int(from.Fd()))
	if err = filestate.Copy(int(to.Fd()), int(from.Fd()), real.Size); err == nil {
		real.Sum, err = filestate.Hash(int(to.Fd()), real.Size)
	}
	return real, err
}

func (l *Layer) resemble(file string, real filestate.State) error {
	_ = l.tree.Lchown(file, int(real.UID), int(real.GID)) // only root may give a file away
	return errors.Join(l.tree.Chmod(file, os.FileMode(contentOf(real).Mode).Perm()), l.tree.Chtimes(file, time.Time{}, time.Unix(0, real.Mtime)))
}
