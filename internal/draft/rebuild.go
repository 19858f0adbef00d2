package draft

import (
	"crypto/rand"
	"errors"
	"path"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/tree"
	"guardfs/internal/versions"
)

// carrier surrounds the move of one name, from the path that it has in the draft.
type carrier func(from string, isDir bool, move func() error) error

// rebuild replaces a directory by an equal one that is wholly in the upper layer. An
// ordinary user's overlay renames no other, and only mv copes with its EXDEV.
// Nothing else uses the draft meanwhile.
func (d *Draft) rebuild(dir string, carry carrier) error {
	temp := path.Join(path.Dir(dir), tempName())
	if err := d.pour(dir, temp, carry); err != nil {
		// Moving back needs no more room. It comes first: a real file may be in the way.
		back := d.pour(temp, dir, func(_ string, _ bool, move func() error) error { return move() })
		if back != nil && back != unix.ENOENT {
			return errors.Join(err, back)
		}
		return err
	}
	return d.rename(temp, dir)
}

// pour moves all that is in one directory into another, which it makes if need
// be, and removes the first.
func (d *Draft) pour(from, to string, carry carrier) error {
	source, err := d.view.Open(from, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	var st unix.Stat_t
	if err := unix.Fstat(source, &st); err != nil {
		return err
	}
	if err := d.inParent(to, func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o700) }); err != nil && err != unix.EEXIST {
		return err
	}
	target, err := d.view.Open(to, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	// Either may be read-only. Both end up as the first was.
	for _, fd := range []int{source, target} {
		defer imitate(fd, source, &st) //nolint:errcheck // The next line shows that it may.
		if err := unix.Chmod(containment.ProcPath(fd), 0o700); err != nil {
			return err
		}
	}

	var entries []fuse.DirEntry
	err = tree.Walk(d.view, from, func(file string, entry fuse.DirEntry) bool {
		if !d.Hides(file) {
			entries = append(entries, entry)
		}
		return false
	})
	for _, entry := range entries {
		if err != nil {
			return err
		}
		old, fresh, isDir := path.Join(from, entry.Name), path.Join(to, entry.Name), entry.Mode == unix.S_IFDIR
		err = carry(old, isDir, func() error {
			err := d.rename(old, fresh)
			if isDir && (err == unix.EXDEV || err == unix.EACCES || err == unix.EEXIST) {
				return d.pour(old, fresh, carry)
			}
			return err
		})
	}
	if err != nil {
		return err
	}
	return d.inParent(from, func(dir int, name string) error { return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR) })
}

func (d *Draft) rename(from, to string) error {
	return d.inParent(from, func(source int, old string) error {
		return d.inParent(to, func(target int, fresh string) error {
			return unix.Renameat2(source, old, target, fresh, unix.RENAME_NOREPLACE)
		})
	})
}

func (d *Draft) inParent(file string, step func(dir int, name string) error) error {
	dir, err := d.view.Open(path.Dir(file), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return step(dir, path.Base(file))
}

// copyUpLinked is copyUp for a file with several names, which stay one file.
func (d *Draft) copyUpLinked(names []string, s versions.Locked) error {
	if err := d.copyUp(names[0], s); err != nil {
		return err
	}
	for _, other := range names[1:] {
		if err := d.inParent(other, func(dir int, name string) error {
			temp := tempName()
			if err := unix.Linkat(unix.AT_FDCWD, containment.ProcPath(s.FD), dir, temp, unix.AT_SYMLINK_FOLLOW); err != nil {
				return err
			}
			defer unix.Unlinkat(dir, temp, 0) //nolint:errcheck // Mostly the rename has taken it.
			return unix.Renameat(dir, temp, dir, name)
		}); err != nil {
			return err
		}
	}
	return nil
}

func tempName() string { return ".guardfs-" + rand.Text() }

// imitate gives a new directory the attributes of another.
func imitate(dir, model int, st *unix.Stat_t) error {
	_ = unix.Fchownat(dir, "", int(st.Uid), int(st.Gid), unix.AT_EMPTY_PATH) // only root may
	containment.CopyAttributes(dir, model)
	return errors.Join(
		unix.Chmod(containment.ProcPath(dir), st.Mode&^unix.S_IFMT),
		unix.UtimesNano(containment.ProcPath(dir), []unix.Timespec{st.Atim, st.Mtim}))
}
