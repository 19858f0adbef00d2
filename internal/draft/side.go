package draft

import (
	"io"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/gitrepo"
	"guardfs/internal/history"
)

// side is what is at a path: in the draft, in the real directory, or as the base.
type side struct {
	history.State
	ctime, blocks int64
	// sum is of a regular file's content. It is zero until that has been read.
	sum xxh3.Uint128
}

func (s side) kind() uint32 { return s.Mode & unix.S_IFMT }
func (s side) exists() bool { return s.Mode != 0 }
func (s side) isDir() bool  { return s.kind() == unix.S_IFDIR }
func (s side) isFile() bool { return s.kind() == unix.S_IFREG }
func (s side) summed() bool { return s.sum != xxh3.Uint128{} }

// isSpecial reports a socket or a device, which means nothing elsewhere.
func (s side) isSpecial() bool {
	return s.kind() == unix.S_IFSOCK || s.kind() == unix.S_IFCHR || s.kind() == unix.S_IFBLK
}

func (s side) sameRights(o side) bool { return s.Mode == o.Mode && s.UID == o.UID && s.GID == o.GID }

// sameContent is false for files whose content is not known.
func (s side) sameContent(o side) bool {
	return s.kind() == o.kind() && s.Target == o.Target && (!s.isFile() || s.summed() && s.sum == o.sum)
}

// mayEqual reports whether two files are worth reading to compare.
func (s side) mayEqual(o side, file string) bool {
	return s.isFile() && o.isFile() && (s.Size == o.Size || gitrepo.IsIndex(file, s.Size))
}

func missing(err error) bool { return err == unix.ENOENT || err == unix.ENOTDIR || err == unix.ELOOP }

// look follows no symlink. A whiteout, by which the overlay records a removal, is nothing.
func look(root *containment.Root, file string) (side, error) {
	fd, err := root.Open(file, unix.O_PATH)
	if missing(err) {
		return side{}, nil
	} else if err != nil {
		return side{}, err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil || st.Mode&unix.S_IFMT == unix.S_IFCHR && st.Rdev == 0 {
		return side{}, err
	}
	return side{State: history.StateOf(fd, &st), ctime: st.Ctim.Nano(), blocks: st.Blocks}, nil
}

// read returns up to size bytes of a file.
func read(root *containment.Root, file string, size int64) ([]byte, error) {
	f, err := root.OpenFile(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content := make([]byte, size)
	n, err := f.ReadAt(content, 0)
	if err == io.EOF {
		err = nil
	}
	return content[:n], err
}

// hash fills in the sum of a regular file.
func (s *side) hash(root *containment.Root, file string) error {
	switch {
	case !s.isFile() || s.summed():
		return nil
	case s.Size <= keptOfOne || gitrepo.IsIndex(file, s.Size):
		content, err := read(root, file, s.Size+1)
		if err == nil {
			s.sum = sumOf(file, content)
		}
		return err
	}
	f, err := root.OpenFile(file)
	if err != nil {
		return err
	}
	defer f.Close()
	hasher := xxh3.New()
	if _, err = io.Copy(hasher, f); err == nil {
		s.sum = hasher.Sum128()
	}
	return err
}

func sumOf(file string, content []byte) xxh3.Uint128 {
	// Even `git status` rewrites the index.
	if gitrepo.IsIndex(file, int64(len(content))) {
		content = gitrepo.Staged(content)
	}
	return xxh3.Hash128(content)
}
