package mount

import (
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const (
	// pipeSize is the most that an ordinary user's pipe holds by default.
	pipeSize = 1 << 20
	// maxRead leaves room in the pipe for a header and a start inside a page.
	maxRead = pipeSize / 2
	// leastSplice is the smallest read worth the extra system calls.
	leastSplice = 64 << 10
)

// pipe carries pages from a real file to the kernel without a copy in between.
type pipe struct {
	fds  [2]int
	open bool
}

func (p *pipe) prepare() bool {
	if !p.open && unix.Pipe2(p.fds[:], unix.O_CLOEXEC|unix.O_NONBLOCK) == nil {
		p.open = true
		if _, err := unix.FcntlInt(uintptr(p.fds[0]), unix.F_SETPIPE_SZ, pipeSize); err != nil {
			p.close()
		}
	}
	return p.open
}

func (p *pipe) close() {
	if p.open {
		unix.Close(p.fds[0])
		unix.Close(p.fds[1])
	}
	p.open = false
}

// spliceRead answers a large READ. If it reports false, as it does at the end
// of a file, the request is still to be served.
func (s *Server) spliceRead(p *pipe, request []byte) bool {
	in := (*fuse.ReadIn)(unsafe.Pointer(&request[0]))
	h, offset, size := s.mirror.handle(in.Fh), int64(in.Offset), int(in.Size)
	var st unix.Stat_t
	if size < leastSplice || h.Direct || unix.Fstat(h.FD, &st) != nil || offset+int64(size) > st.Size ||
		!p.prepare() || h.WillRead(thread(&in.InHeader), offset) != nil {
		return false
	}
	header := fuse.OutHeader{Unique: in.Unique}
	header.Length = uint32(unsafe.Sizeof(header)) + in.Size
	if _, err := unix.Write(p.fds[1], bytesOf(&header)); err == nil {
		if n, _ := unix.Splice(h.FD, &offset, p.fds[1], nil, size, 0); int(n) == size {
			if _, err := unix.Splice(p.fds[0], nil, s.fd, nil, int(header.Length), 0); err == nil {
				return true
			}
		}
	}
	p.close()
	return false
}
