package containment

import (
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// attributeMax is the kernel's limit on a value, and on the list of names.
const attributeMax = 64 << 10

var attributeBuffers = sync.Pool{New: func() any { return new([2 * attributeMax]byte) }}

// CopyAttributes gives a new file the ACLs and user attributes of another, as
// far as its file system takes them. Either descriptor may be O_PATH.
func CopyAttributes(to, from int) {
	const acls = "system.posix_acl_"
	buf := attributeBuffers.Get().(*[2 * attributeMax]byte)
	defer attributeBuffers.Put(buf)
	names, value := buf[:attributeMax], buf[attributeMax:]
	_ = unix.Removexattr(ProcPath(to), acls+"access") // the directory's default is for other new files
	size, _ := unix.Listxattr(ProcPath(from), names)
	for name := range strings.SplitSeq(string(names[:max(size, 0)]), "\x00") {
		// An overlay keeps its own notes in user.overlay.
		if strings.HasPrefix(name, acls) || strings.HasPrefix(name, "user.") && !strings.HasPrefix(name, "user.overlay.") {
			if n, err := unix.Getxattr(ProcPath(from), name, value); err == nil {
				_ = unix.Setxattr(ProcPath(to), name, value[:n], 0)
			}
		}
	}
}
