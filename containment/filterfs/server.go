package filterfs

import (
	"fmt"
	"os"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const (
	// Device is what Mount needs open, from the user namespace that mounts.
	Device = "/dev/fuse"
	// Type is the mount's type in mountinfo.
	Type = "fuse.filterfs"
)

// server answers the kernel. One request at a time may touch its tables.
type server struct {
	fuse.RawFileSystem
	rules   Rules
	explain func(name string, ban Ban)
	owner   fuse.Owner

	mu       sync.Mutex
	lastID   uint64
	nodes    map[uint64]*node
	newest   map[string]*node // by path
	listings map[uint64][]fuse.DirEntry
}

// Mount serves the directory dir at target until the process ends, and calls
// explain when a ban refuses a write. It takes over both descriptors. The
// process must not open files in the mount.
func Mount(device, dir int, target string, rules Rules, explain func(name string, ban Ban)) error {
	s := &server{
		RawFileSystem: fuse.NewDefaultRawFileSystem(),
		rules:         rules,
		explain:       explain,
		owner:         fuse.Owner{Uid: uint32(os.Geteuid()), Gid: uint32(os.Getegid())},
		lastID:        fuse.FUSE_ROOT_ID,
		nodes:         map[uint64]*node{fuse.FUSE_ROOT_ID: {id: fuse.FUSE_ROOT_ID, fd: dir, path: ".", kind: unix.S_IFDIR, lookups: 1}},
		newest:        map[string]*node{},
		listings:      map[uint64][]fuse.DirEntry{},
	}
	options := fmt.Sprintf("fd=%d,rootmode=%o,user_id=%d,group_id=%d,default_permissions", device, unix.S_IFDIR, s.owner.Uid, s.owner.Gid)
	if err := unix.Mount("filterfs", target, Type, unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return err
	}
	loop, err := fuse.NewServer(s, fmt.Sprint("/dev/fd/", device), &fuse.MountOptions{
		DisableReadDirPlus: true, DisableXAttrs: true, DisableSplice: true, DisabledCapabilities: fuse.CAP_PASSTHROUGH,
	})
	if err != nil {
		return err
	}
	go loop.Serve()
	return nil
}

// with runs a request on its node.
func (s *server) with(id uint64, request func(n *node) error) fuse.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.nodes[id]
	if n == nil {
		return fuse.ToStatus(unix.ESTALE)
	}
	return fuse.ToStatus(request(n))
}

func (s *server) StatFs(_ <-chan struct{}, in *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	return s.with(in.NodeId, func(n *node) error {
		var st syscall.Statfs_t
		err := syscall.Fstatfs(n.fd, &st)
		out.FromStatfsT(&st)
		return err
	})
}
