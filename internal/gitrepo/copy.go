package gitrepo

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
)

// What a copy of a repository needs.

// WithTop returns the repository whose work tree is that very directory, or nil.
func (r *Repos) WithTop(dir string) *Repo { return r.repoAt(from(r.disk.workspace, dir)) }

// HasReftable reports whether the refs are in that format.
func (r *Repo) HasReftable() bool { return last(r.options, refStorage) == "reftable" }

// OpenDir opens a directory by its real path.
func (r *Repos) OpenDir(dir string) (*containment.Root, error) {
	n, err := r.disk.follow(dir)
	if err != nil {
		return nil, err
	} else if !n.is(unix.S_IFDIR) {
		n.close()
		return nil, unix.ENOTDIR
	}
	return containment.RootAt(n.fd), nil
}

// Restamp makes an index, which was written at that time, vouch for the copies of the
// files that it vouched for. Otherwise git would read them all.
func (r *Repo) Restamp(data []byte, written int64, copied func(path string) (original, duplicate filestate.State)) {
	x := index{written: unix.NsecToTimespec(written)}
	if f, _ := scanIndex(data, r.hash.Size(), func(e entry, offset int) {
		file, _ := r.path(e.name)
		if original, duplicate := copied(file); original.Exists() && x.vouchesFor(e, original) {
			const ctime, nanoseconds, inode, user, group = 0, 1, 5, 7, 8
			for _, field := range [...][2]uint32{
				{ctime, uint32(duplicate.Ctime / 1e9)}, {nanoseconds, uint32(duplicate.Ctime % 1e9)},
				{inode, uint32(duplicate.Ino)}, {user, duplicate.UID}, {group, duplicate.GID},
			} {
				binary.BigEndian.PutUint32(data[offset+4*int(field[0]):], field[1])
			}
		}
	}); f != nil {
		h, end := r.hash.New(), len(data)-r.hash.Size()
		h.Write(data[:end])
		copy(data[end:], h.Sum(nil))
	}
}
