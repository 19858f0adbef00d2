package mount

import (
	"slices"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/internal/disk/tree"
	"guardfs/internal/replay"
)

// kernelCache controls the kernel's cache. What may wait goes by the notifier. A
// notification about something that the kernel does not have fails, harmlessly.
type kernelCache struct {
	*notifier
	*replay.Replayer
}

type wire interface {
	fuse.OutHeader | fuse.NotifyInvalEntryOut | fuse.NotifyInvalInodeOut | fuse.NotifyStoreOut |
		fuse.EntryOut | fuse.AttrOut | fuse.OpenOut
}

func bytesOf[T wire](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }

// notification returns a message up to its payload, which has that length.
func notification[T wire](code int32, body T, payload int) []byte {
	header := fuse.OutHeader{Status: -code}
	header.Length = uint32(unsafe.Sizeof(header)+unsafe.Sizeof(body)) + uint32(payload)
	return slices.Concat(bytesOf(&header), bytesOf(&body))
}

// dropping returns the message that drops a node's attributes, and its pages
// from offset on unless that is negative. A length of 0 means all.
func dropping(node uint64, offset, length int64) []byte {
	return notification(fuse.NOTIFY_INVAL_INODE, fuse.NotifyInvalInodeOut{Ino: node, Off: offset, Length: length}, 0)
}

func (k kernelCache) DropEntries(entries []tree.Name) {
	var messages [][]byte
	for _, e := range entries {
		body := fuse.NotifyInvalEntryOut{Parent: e.Dir.ID(), NameLen: uint32(len(e.Name))}
		messages = append(messages, append(notification(fuse.NOTIFY_INVAL_ENTRY, body, len(e.Name)+1), e.Name+"\x00"...))
	}
	k.deliver(messages)
}

func (k kernelCache) DropNodes(nodes []*tree.Node) (unknown []*tree.Node) {
	var messages [][]byte
	var sent []*tree.Node
	for _, n := range nodes {
		// No request holds a page of a listing.
		if message := dropping(n.ID(), 0, 0); !n.IsDir() {
			messages, sent = append(messages, message), append(sent, n)
		} else if _, err := unix.Write(k.device, message); err != nil {
			unknown = append(unknown, n)
		}
	}
	for i, taken := range k.deliver(messages) {
		if taken == 0 {
			unknown = append(unknown, sent[i])
		}
	}
	return unknown
}

func (k kernelCache) DropPages(node uint64, offset, length int64) {
	k.deliver([][]byte{dropping(node, offset, length)})
}

func (k kernelCache) DropAttrs(node uint64) { _, _ = unix.Write(k.device, dropping(node, -1, 0)) }

func (k kernelCache) DropIdlePages(node uint64) { _, _ = unix.Write(k.device, dropping(node, 0, 0)) }

func (k kernelCache) StorePages(node uint64, content []byte) {
	head := notification(fuse.NOTIFY_STORE_CACHE, fuse.NotifyStoreOut{Nodeid: node, Size: uint32(len(content))}, len(content))
	_, _ = unix.Writev(k.device, [][]byte{head, content})
}
