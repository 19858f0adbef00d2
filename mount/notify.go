package mount

import (
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// notifier controls the kernel's cache. A notification for something that the
// kernel does not have fails with ENOENT, which is as good as success.
type notifier struct{ fd int }

type notification interface {
	fuse.NotifyInvalEntryOut | fuse.NotifyInvalInodeOut | fuse.NotifyStoreOut
}

func notify[T notification](fd int, code int32, body T, payload []byte) error {
	message := struct {
		fuse.OutHeader
		body T
	}{body: body}
	size := unsafe.Sizeof(message)
	message.Length, message.Status = uint32(size)+uint32(len(payload)), -code
	_, err := unix.Writev(fd, [][]byte{unsafe.Slice((*byte)(unsafe.Pointer(&message)), size), payload})
	return err
}

func (k notifier) DropEntry(parent uint64, name string) {
	_ = notify(k.fd, fuse.NOTIFY_INVAL_ENTRY, fuse.NotifyInvalEntryOut{Parent: parent, NameLen: uint32(len(name))}, append([]byte(name), 0))
}

func (k notifier) DropNode(node uint64) bool {
	return notify(k.fd, fuse.NOTIFY_INVAL_INODE, fuse.NotifyInvalInodeOut{Ino: node}, nil) == nil
}

func (k notifier) DropAttrs(node uint64) { k.DropPages(node, -1, 0) }

func (k notifier) DropPages(node uint64, offset, length int64) {
	_ = notify(k.fd, fuse.NOTIFY_INVAL_INODE, fuse.NotifyInvalInodeOut{Ino: node, Off: offset, Length: length}, nil)
}

func (k notifier) DropIdlePages(node uint64) { k.DropNode(node) }

func (k notifier) StorePages(node uint64, content []byte) {
	_ = notify(k.fd, fuse.NOTIFY_STORE_CACHE, fuse.NotifyStoreOut{Nodeid: node, Size: uint32(len(content))}, content)
}
