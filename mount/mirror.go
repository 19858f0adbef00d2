package mount

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/asuser"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/locks"
	"guardfs/internal/held/view"
	"guardfs/internal/replay"
	"guardfs/internal/table"
	"guardfs/internal/workspace"
)

// How long the kernel may cache what is watched, and what is not.
const longCache, shortCache = time.Hour, 50 * time.Millisecond

// mirror is the file system. What it does not implement answers ENOSYS, and the
// kernel stops asking: that is how directories go unopened.
type mirror struct {
	fuse.RawFileSystem
	ws     *workspace.Workspace // the real one
	views  *view.Views
	kernel kernelCache
	device uint64 // of the workspace's own file system
	locks  locks.Table
	offer  func(workspace.Caller, []byte) error

	replayer *replay.Replayer
	standIns atomic.Uint64

	mu      sync.Mutex // guards the rest
	handles table.Slots[*handle]
}

func newMirror(views *view.Views, opts Options) *mirror {
	ws := views.Real()
	root := ws.Node(fuse.FUSE_ROOT_ID)
	return &mirror{RawFileSystem: fuse.NewDefaultRawFileSystem(), ws: ws, views: views, device: root.File().Dev, offer: opts.Offer}
}

// status turns the workspace's answer into an errno. ESTALE always means "read
// it, then retry". EPERM or EBUSY would make some agents write in place instead.
func status(err error) fuse.Status {
	if err == nil {
		return fuse.OK
	}
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		switch {
		case refusal.Hidden:
			return fuse.EACCES
		case refusal.Code == gate.SandboxDenied:
			return fuse.EROFS
		}
		return fuse.Status(unix.ESTALE)
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return fuse.Status(errno)
	}
	return fuse.EIO
}

func (m *mirror) node(in *fuse.InHeader) *workspace.Node { return m.nodeOf(in.NodeId) }

func (m *mirror) nodeOf(id uint64) *workspace.Node { return m.views.Of(id).Node(id) }

func (m *mirror) caller(in *fuse.InHeader) workspace.Caller { return m.ws.Identify(int(in.Pid)) }

func owner(in *fuse.InHeader) asuser.Owner { return asuser.Owner{UID: in.Uid, GID: in.Gid} }

func thread(in *fuse.InHeader) int32 { return int32(in.Pid) }

func (m *mirror) cacheTime(n *workspace.Node) time.Duration {
	switch {
	case view.IsHeld(n.ID()) || m.replayer.Call().Uncached(n):
		return 0
	case m.ws.Watched(n):
		return longCache
	}
	return shortCache
}

// inode returns the real inode number, so that git's index holds on both sides.
// A subvolume or a mount below the workspace has its device mixed in.
func (m *mirror) inode(file filestate.ID) uint64 {
	if file.Dev == m.device {
		return file.Ino
	}
	const spread = 0x9e3779b97f4a7c15
	return file.Ino ^ (file.Dev*spread>>41|1<<23)<<39
}

// fillAttr fills in attr, and returns how long the kernel may keep it.
func (m *mirror) fillAttr(attr *fuse.Attr, n *workspace.Node, st *unix.Stat_t) time.Duration {
	mtime := m.ws.Tree().ShownTime(n, st)
	*attr = fuse.Attr{
		Ino: m.inode(m.views.ShownID(n, filestate.ID{Dev: n.File().Dev, Ino: st.Ino})), Size: uint64(st.Size), Blocks: uint64(st.Blocks),
		Atime: uint64(st.Atim.Sec), Atimensec: uint32(st.Atim.Nsec),
		Mtime: uint64(mtime.Sec), Mtimensec: uint32(mtime.Nsec),
		Ctime: uint64(st.Ctim.Sec), Ctimensec: uint32(st.Ctim.Nsec),
		Mode: st.Mode, Nlink: uint32(st.Nlink), Owner: fuse.Owner{Uid: st.Uid, Gid: st.Gid},
		Rdev: uint32(st.Rdev), Blksize: uint32(st.Blksize),
	}
	// A change through another hard link may be where nothing watches.
	if st.Nlink > 1 && !n.IsDir() {
		return shortCache
	}
	return m.cacheTime(n)
}

// entry replies with what was found in the directory of a request.
func (m *mirror) entry(dir *workspace.Node, found *view.Found, err error, out *fuse.EntryOut) fuse.Status {
	if err != nil {
		return status(err)
	}
	out.NodeId = found.Node.ID()
	out.SetAttrTimeout(m.fillAttr(&out.Attr, found.Node, &found.Stat))
	if !found.Varies {
		out.SetEntryTimeout(m.cacheTime(dir))
	}
	return fuse.OK
}
