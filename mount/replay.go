package mount

import (
	"bytes"
	"math"
	"os"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/internal/replay"
)

// replayHandle is the handle of every file that the replayer opens.
const replayHandle = math.MaxUint64

// as views a request as the struct that it starts with.
func as[T any](request []byte) *T { return (*T)(unsafe.Pointer(&request[0])) }

// nameAfter returns the name that follows a request's struct.
func nameAfter[T any](request []byte) string {
	name, _, _ := bytes.Cut(request[unsafe.Sizeof(*new(T)):], []byte{0})
	return string(name)
}

// intercept answers the requests that must not reach the workspace: the replayer's,
// unless they only look at real files, and anyone's about a stand-in.
func (s *Server) intercept(op uint32, request []byte) bool {
	in, call := as[fuse.InHeader](request), s.mirror.replayer.Call()
	var body []byte
	var code fuse.Status
	switch {
	case op == opForget || op == opBatchForget || op == opInterrupt:
		return false
	case op == opRelease && as[fuse.ReleaseIn](request).Fh == replayHandle: // it names no thread
	case call != nil && in.Pid == call.Thread:
		if body, code = s.mirror.pretend(call, op, request); code == truthfully {
			return false
		}
	case replay.IsStandIn(in.NodeId),
		(op == opRename || op == opRename2) && replay.IsStandIn(as[fuse.RenameIn](request).Newdir),
		op == opLink && replay.IsStandIn(as[fuse.LinkIn](request).Oldnodeid):
		code = fuse.Status(unix.ESTALE)
	default:
		return false
	}
	if code != fuse.OK {
		body = nil
	}
	header := fuse.OutHeader{Status: -int32(code), Unique: in.Unique}
	header.Length = uint32(unsafe.Sizeof(header)) + uint32(len(body))
	_, _ = unix.Write(s.fd, append(bytesOf(&header), body...)) // it fails if the caller has stopped waiting
	return true
}

// truthfully leaves a request to the ordinary handler.
const truthfully fuse.Status = -1

// pretend answers a request of the replayer's. It changes nothing, and observes nothing.
func (m *mirror) pretend(call *replay.Call, op uint32, request []byte) ([]byte, fuse.Status) {
	in := as[fuse.InHeader](request)
	standIn := replay.IsStandIn(in.NodeId)
	switch {
	case op == opLookup:
		return m.pretendLookup(call, in.NodeId, nameAfter[fuse.InHeader](request))
	case (op == opGetAttr || op == opGetXAttr) && !standIn:
		return nil, truthfully
	case op == opGetXAttr:
		return nil, fuse.ENODATA
	case op == opGetAttr, op == opSetAttr && call.Allows(replay.Write, in.NodeId, ""):
		var out fuse.AttrOut
		if standIn {
			out.Attr = standInAttr(in.NodeId)
			return bytesOf(&out), fuse.OK
		}
		code := m.GetAttr(nil, &fuse.GetAttrIn{InHeader: *in}, &out)
		// The kernel takes the reply to a SETATTR even if it was told of a newer change meanwhile.
		out.SetTimeout(0)
		return bytesOf(&out), code
	case op == opOpen && call.Allows(replay.Write, in.NodeId, ""):
		return bytesOf(&fuse.OpenOut{Fh: replayHandle, OpenFlags: fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH}), fuse.OK
	case op == opMknod && call.Allows(replay.Create, in.NodeId, nameAfter[fuse.MknodIn](request)),
		op == opMkdir && call.Allows(replay.Create, in.NodeId, nameAfter[fuse.MkdirIn](request)):
		return standInEntry(m.newStandIn(call.IsDir)), fuse.OK
	case (op == opUnlink || op == opRmdir) && call.Allows(replay.Remove, in.NodeId, nameAfter[fuse.InHeader](request)),
		op == opRename2 && call.Allows(replay.Rename, in.NodeId, nameAfter[fuse.RenameIn](request)),
		op == opFlush:
		return nil, fuse.OK
	}
	return nil, fuse.EPERM // never ENOSYS, which the kernel would remember for everyone
}

// pretendLookup gives no time to cache its answer, so any other process asks for itself.
func (m *mirror) pretendLookup(call *replay.Call, dir uint64, name string) ([]byte, fuse.Status) {
	switch sight := call.Look(dir, name); {
	case sight == replay.OffstageDir:
		return standInEntry(replay.Offstage), fuse.OK
	case sight == replay.StandIn:
		if st := new(unix.Stat_t); call.Old != nil && m.ws.Tree().Recall(call.Old, st) {
			out := fuse.EntryOut{NodeId: call.Old.ID()}
			m.fillAttr(&out.Attr, call.Old, st)
			return bytesOf(&out), fuse.OK
		}
		return standInEntry(m.newStandIn(call.IsDir)), fuse.OK
	case sight == replay.Nothing || replay.IsStandIn(dir):
		return nil, fuse.ENOENT
	}
	return nil, truthfully
}

// newStandIn returns an ID that was never used. A directory's is even.
func (m *mirror) newStandIn(isDir bool) uint64 {
	id := replay.Offstage + m.standIns.Add(2)
	if !isDir {
		id++
	}
	return id
}

func standInAttr(id uint64) fuse.Attr {
	attr := fuse.Attr{Ino: id, Mode: unix.S_IFREG | 0o600, Nlink: 1, Owner: fuse.Owner{Uid: uint32(os.Geteuid()), Gid: uint32(os.Getegid())}}
	if id%2 == 0 {
		attr.Mode = unix.S_IFDIR | 0o700
	}
	return attr
}

func standInEntry(id uint64) []byte {
	return bytesOf(&fuse.EntryOut{NodeId: id, Attr: standInAttr(id)})
}
