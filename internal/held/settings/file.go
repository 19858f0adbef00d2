package settings

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/held"
	"guardfs/internal/patch"
)

// ErrChanged is why Swap leaves a file alone.
var ErrChanged = errors.New("it keeps changing")

// File is a regular file. With a zero Mode there is none.
type File struct {
	patch.File
	Mtime time.Time
}

// Exists reports whether there is a file.
func (f File) Exists() bool { return f.Mode != 0 }

// Equal compares modes as git does, since a file that is made anew has the umask's.
func (f File) Equal(other File) bool {
	return (f.Mode^other.Mode)&(unix.S_IFMT|unix.S_IXUSR) == 0 && bytes.Equal(f.Content, other.Content)
}

// with returns the file with other content.
func (f File) with(content []byte) File {
	if f.Exists() && bytes.Equal(f.Content, content) {
		return f
	} else if !f.Exists() {
		f.Mode = unix.S_IFREG | 0o600
	}
	return File{patch.File{Mode: f.Mode, Content: content}, time.Now()}
}

func (f File) summary() held.Content {
	if !f.Exists() {
		return held.Content{}
	}
	return held.Content{Mode: f.Mode, Sum: filestate.SumOf(f.Content).String()}
}

// Read reads a file that a command may have made into anything. It follows no symlink.
func Read(root *containment.Root, name string, limit int64) (File, error) {
	irregular := func() error { return fmt.Errorf("not a regular file of at most %d MiB", (limit+1<<20-1)>>20) }
	file, err := root.OpenFile(name)
	switch {
	case errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR):
		return File{}, nil
	case errors.Is(err, unix.ELOOP):
		return File{}, irregular()
	case err != nil:
		return File{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return File{}, err
	} else if !info.Mode().IsRegular() || info.Size() > limit {
		return File{}, irregular()
	}
	content := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = content.ReadFrom(io.LimitReader(file, limit))
	return File{patch.File{Mode: unix.S_IFREG | uint32(info.Mode().Perm()), Content: content.Bytes()}, info.ModTime()}, err
}

// Durability says whether a write must outlast a power failure.
type Durability bool

// A run's copy is Volatile, since it ends with the run.
const (
	Durable  Durability = true
	Volatile Durability = false
)

// Swap puts next in the place of old, in one step. It gives ErrChanged if something else is there.
func Swap(root *containment.Root, name string, old, next File, d Durability) error {
	return stage(root, name, next, d, func(dir int, temp, name string) error {
		if !old.Exists() {
			if err := unix.Renameat2(dir, temp, dir, name, unix.RENAME_NOREPLACE); err != unix.EEXIST {
				return err
			}
			return ErrChanged
		}
		if err := unix.Renameat2(dir, temp, dir, name, unix.RENAME_EXCHANGE); err == unix.ENOENT {
			return ErrChanged
		} else if err != nil {
			return err
		}
		if got, err := Read(containment.RootAt(dir), temp, int64(len(old.Content))); err == nil && got.Equal(old) {
			return nil
		}
		return errors.Join(ErrChanged, unix.Renameat2(dir, temp, dir, name, unix.RENAME_EXCHANGE))
	})
}

// Replace writes a file in one step.
func Replace(root *containment.Root, name string, next File) error {
	return stage(root, name, next, Durable, func(dir int, temp, name string) error { return unix.Renameat(dir, temp, dir, name) })
}

// stage writes next beside name, for move to put in place. If next is no file, name is removed.
func stage(root *containment.Root, name string, next File, d Durability, move func(dir int, temp, name string) error) error {
	dir, err := makeDirs(root, path.Dir(name))
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if name = path.Base(name); !next.Exists() {
		if err := unix.Unlinkat(dir, name, 0); err != unix.ENOENT {
			return err
		}
		return nil
	}
	temp := ".guardfs-" + rand.Text()
	defer func() { _ = unix.Unlinkat(dir, temp, 0) }() // it may have been renamed
	if err := write(dir, temp, unix.O_CREAT|unix.O_EXCL, next, d); err != nil {
		return err
	}
	return move(dir, temp, name)
}

// overwrite writes into the file that is there.
func overwrite(root *containment.Root, name string, next File) error {
	dir, err := root.Open(path.Dir(name), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return write(dir, path.Base(name), 0, next, Durable)
}

func write(dir int, name string, flags int, f File, d Durability) error {
	var mode uint32
	if flags&unix.O_CREAT != 0 {
		mode = 0o600
	}
	fd, err := containment.OpenBeneath(dir, name, unix.O_WRONLY|unix.O_NONBLOCK|flags, mode)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	if _, err = file.Write(f.Content); err == nil {
		err = errors.Join(file.Truncate(int64(len(f.Content))), file.Chmod(fs.FileMode(f.Mode).Perm()),
			os.Chtimes(containment.ProcPath(fd), time.Time{}, f.Mtime))
	}
	if err == nil && d == Durable {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// makeDirs opens a directory, and makes it if it is missing.
func makeDirs(root *containment.Root, dir string) (int, error) {
	fd, err := root.Open(dir, unix.O_PATH|unix.O_DIRECTORY)
	if err != unix.ENOENT || dir == "." {
		return fd, err
	}
	parent, err := makeDirs(root, path.Dir(dir))
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	if err := unix.Mkdirat(parent, path.Base(dir), 0o700); err != nil && err != unix.EEXIST {
		return -1, err
	}
	return root.Open(dir, unix.O_PATH|unix.O_DIRECTORY)
}

// Save replaces the real state file old, which keeps its mode. It gives ErrChanged if
// that has been saved meanwhile, as by an agent outside or in another workspace.
func Save(root *containment.Root, name string, old, next File) error {
	if old.Exists() {
		next.Mode = old.Mode
	}
	if err := Swap(root, name, old, next, Durable); !errors.Is(err, unix.EINVAL) {
		return err
	}
	return Replace(root, name, next) // the file system cannot exchange two files
}
