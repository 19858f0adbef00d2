package filterfs

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// A file handle is the real file's descriptor.

// openFlags returns those of the caller's flags that the real file is opened with.
func (s *server) openFlags(name string, flags uint32) int {
	if s.rules.ban(name) != nil {
		// A write must land at the offset at which it was judged.
		flags &^= unix.O_APPEND
	}
	return int(flags&(unix.O_ACCMODE|unix.O_APPEND)) | unix.O_NONBLOCK
}

func (s *server) Open(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return s.with(in.NodeId, func(n *node) error {
		if in.Flags&unix.O_ACCMODE != unix.O_RDONLY && !s.mayChange(n) {
			return unix.EROFS
		}
		fd, err := containment.Reopen(n.fd, s.openFlags(n.path, in.Flags))
		out.Fh = uint64(fd)
		return err
	})
}

func (s *server) Create(_ <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	return s.with(in.NodeId, func(dir *node) error {
		file := dir.child(name)
		if !s.rules.AllowsFile(file) {
			return unix.EROFS
		}
		// Without O_EXCL, the file may have been made outside since the kernel looked.
		flags := s.openFlags(file, in.Flags) | unix.O_CREAT | int(in.Flags&(unix.O_EXCL|unix.O_TRUNC))
		fd, err := containment.OpenBeneath(dir.fd, name, flags, permissions(unix.S_IFREG, in.Mode))
		if err != nil {
			return err
		}
		held, err := containment.Reopen(fd, unix.O_PATH)
		if err == nil {
			err = s.add(file, held, &out.EntryOut)
		}
		if err != nil {
			unix.Close(fd)
		}
		out.Fh = uint64(fd)
		return err
	})
}

func (s *server) Read(_ <-chan struct{}, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	size, err := unix.Pread(int(in.Fh), buffer[:in.Size], int64(in.Offset))
	return fuse.ReadResultData(buffer[:max(size, 0)]), fuse.ToStatus(err)
}

func (s *server) Write(_ <-chan struct{}, in *fuse.WriteIn, data []byte) (written uint32, status fuse.Status) {
	status = s.with(in.NodeId, func(n *node) error {
		if s.rules.ban(n.path) != nil {
			unlock, err := s.judgeWrite(n, data, in.Offset)
			if err != nil {
				return err
			}
			defer unlock()
		}
		size, err := unix.Pwrite(int(in.Fh), data, int64(in.Offset))
		written = uint32(max(size, 0))
		return err
	})
	return written, status
}

func (s *server) Fsync(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return fuse.ToStatus(unix.Fsync(int(in.Fh)))
}

// Flush tells the kernel not to ask again: every write has been made.
func (s *server) Flush(<-chan struct{}, *fuse.FlushIn) fuse.Status { return fuse.ENOSYS }

func (s *server) Release(_ <-chan struct{}, in *fuse.ReleaseIn) { unix.Close(int(in.Fh)) }
