package mount

import (
	"fmt"
	"log"
	"runtime/debug"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"guardfs/internal/held/view"
	"guardfs/internal/replay"
	"guardfs/internal/workspace"
)

// Options are the choices for a mount.
type Options struct {
	// AllowOther lets other users in, each with their own rights.
	AllowOther bool
	// Draft names the draft that the workspace is of, if it is of one.
	Draft string
	// Offer answers control.OfferPipes.
	Offer func(c workspace.Caller, offer []byte) error
	// Unused, if set, reports that no process can be watching files on the mount.
	Unused func() bool
}

// Server serves one mount.
type Server struct {
	fd       int
	ws       *workspace.Workspace
	mirror   *mirror
	notifier *notifier
	protocol *fuse.ProtocolServer
	requests [len(opNames)]atomic.Uint64
	pool
}

// Mount mounts the workspace at point, and returns once it is usable.
func Mount(views *view.Views, point string, opts Options) (*Server, error) {
	ws := views.Real()
	if err := Check(); err != nil {
		return nil, err
	}
	fd, err := attach(ws.Dir(), point, opts)
	if err != nil {
		return nil, err
	}
	s := &Server{fd: fd, ws: ws, mirror: newMirror(views, opts), notifier: &notifier{device: fd}}
	s.protocol = fuse.NewProtocolServer(s.mirror, protocolOptions(opts))
	kernel := kernelCache{notifier: s.notifier}
	kernel.Replayer = replay.Start(ws.Tree(), replay.Mount{Point: point, DropEntries: kernel.DropEntries, Unused: opts.Unused})
	s.mirror.replayer, s.mirror.kernel = kernel.Replayer, kernel
	ws.Attach(workspace.Mount{Kernel: kernel, Point: point, Shared: opts.AllowOther})
	if err := s.start(); err != nil {
		unix.Close(fd)
		_ = Unmount(ws.Dir(), point)
		kernel.Close()
		return nil, fmt.Errorf("the kernel did not set up the mount: %w", err)
	}
	return s, nil
}

func protocolOptions(opts Options) *fuse.MountOptions {
	return &fuse.MountOptions{
		MaxWrite:                 workspace.MaxWrite,
		MaxBackground:            256,
		EnableLocks:              true,
		EnableSymlinkCaching:     true,
		EnableAcl:                opts.AllowOther,
		ExplicitDataCacheControl: true,
		ExtraCapabilities: fuse.CAP_ATOMIC_O_TRUNC | fuse.CAP_HANDLE_KILLPRIV_V2 | fuse.CAP_NO_OPENDIR_SUPPORT |
			fuse.CAP_DONT_MASK | fuse.CAP_SETXATTR_EXT,
		DisabledCapabilities: fuse.CAP_PASSTHROUGH | fuse.CAP_NO_OPEN_SUPPORT,
		Logger:               log.New(logrus.StandardLogger().WriterLevel(logrus.InfoLevel), "fuse: ", 0),
		// A handler that panics may hold a lock, or have half recorded a change.
		// Every acknowledged write is on the disk, so stopping loses nothing.
		PanicHandler: func(cause any) fuse.Status {
			logrus.WithField("stack", string(debug.Stack())).Fatalf("panic in a FUSE handler: %v", cause)
			return fuse.EIO
		},
	}
}

// Wait returns when the kernel has let go of the mount.
func (s *Server) Wait() { <-s.done }

// Close waits until the kernel has let go of the mount, then releases all that
// the server holds. It calls idle once no request is left, before the connection goes.
func (s *Server) Close(idle func()) {
	s.Wait()
	s.running.Wait()
	s.mirror.replayer.Close()
	// The kernel sends no release after an unmount.
	for h := range s.mirror.handles.All() {
		s.mirror.release(h)
	}
	idle()
	for len(s.spare) > 0 {
		(<-s.spare).free()
	}
	s.notifier.stop()
	unix.Close(s.load.loadavg)
	unix.Close(s.fd)
}

// Requests returns how many requests of each kind have been served.
func (s *Server) Requests() map[string]uint64 {
	counts := map[string]uint64{}
	for op, name := range opNames {
		if n := s.requests[op].Load(); n > 0 {
			counts[name] += n
		}
	}
	return counts
}

// The opcodes that the server treats apart, from linux/fuse.h.
const (
	opOpen, opRead, opRelease                          = 14, 15, 18
	opFsync, opFsyncDir, opSetLkW, opFallocate, opCopy = 20, 30, 33, 43, 47

	opLookup, opForget, opBatchForget, opInterrupt = 1, 2, 42, 36
	opGetAttr, opSetAttr, opGetXAttr, opFlush      = 3, 4, 22, 25
	opMknod, opMkdir, opUnlink, opRmdir            = 8, 9, 10, 11
	opRename, opRename2, opLink                    = 12, 45, 13
)

// opNames has the kernel's opcodes. An unknown one counts under 0.
var opNames = [...]string{
	0: "OTHER", 1: "LOOKUP", 2: "FORGET", 3: "GETATTR", 4: "SETATTR", 5: "READLINK", 6: "SYMLINK", 8: "MKNOD",
	9: "MKDIR", 10: "UNLINK", 11: "RMDIR", 12: "RENAME", 13: "LINK", opOpen: "OPEN", opRead: "READ", 16: "WRITE",
	17: "STATFS", opRelease: "RELEASE", opFsync: "FSYNC", 21: "SETXATTR", 22: "GETXATTR", 23: "LISTXATTR",
	24: "REMOVEXATTR", 25: "FLUSH", 26: "INIT", 27: "OPENDIR", 28: "READDIR", 29: "RELEASEDIR",
	opFsyncDir: "FSYNCDIR", 31: "GETLK", 32: "SETLK", opSetLkW: "SETLKW", 34: "ACCESS", 35: "CREATE",
	36: "INTERRUPT", 38: "DESTROY", 39: "IOCTL", 40: "POLL", 42: "FORGET", opFallocate: "FALLOCATE",
	44: "READDIRPLUS", 45: "RENAME", 46: "LSEEK", opCopy: "COPY_FILE_RANGE", 51: "TMPFILE", 52: "STATX",
}
