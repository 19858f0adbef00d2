package patch

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// File is a regular file, or a symlink with its target as content. With a zero
// Mode there is none.
type File struct {
	Mode    uint32
	Content []byte
}

// gitMode is the mode as git keeps it: the type, and whether it is executable.
func gitMode(mode uint32) uint32 {
	switch {
	case mode&unix.S_IFMT != unix.S_IFREG:
		return mode & unix.S_IFMT
	case mode&unix.S_IXUSR != 0:
		return unix.S_IFREG | 0o755
	}
	return unix.S_IFREG | 0o644
}

// Diff returns the patch from one state of a path to another, or nil if git
// would see no difference.
func Diff(path string, before, after File) []byte {
	was, is := gitMode(before.Mode), gitMode(after.Mode)
	same := bytes.Equal(before.Content, after.Content)
	switch {
	case was == is && same:
		return nil
	case was != 0 && is != 0 && was&unix.S_IFMT != is&unix.S_IFMT:
		return append(Diff(path, before, File{}), Diff(path, File{}, after)...)
	}
	out := header(path, path, was, is)
	from, to := label("a/", path, was), label("b/", path, is)
	switch {
	case same:
		return out
	case bytes.IndexByte(before.Content, 0) >= 0 || bytes.IndexByte(after.Content, 0) >= 0:
		out = fmt.Appendf(out, "index %x..%x\nGIT binary patch\n", blobID(before), blobID(after))
		return appendLiteral(appendLiteral(out, after.Content), before.Content)
	}
	return append(out, Changed(before.Content, after.Content).Unified(from, to)...)
}

// Rename returns the patch that moves a file with its content unchanged.
func Rename(from, to string, before, after uint32) []byte {
	return fmt.Appendf(header(from, to, gitMode(before), gitMode(after)), "similarity index 100%%\nrename from %s\nrename to %s\n", quote(from), quote(to))
}

func header(from, to string, was, is uint32) []byte {
	out := fmt.Appendf(nil, "diff --git %s %s\n", quote("a/"+from), quote("b/"+to))
	switch {
	case was == 0:
		return fmt.Appendf(out, "new file mode %o\n", is)
	case is == 0:
		return fmt.Appendf(out, "deleted file mode %o\n", was)
	case was != is:
		return fmt.Appendf(out, "old mode %o\nnew mode %o\n", was, is)
	}
	return out
}

func label(prefix, path string, mode uint32) string {
	switch name := quote(prefix + path); {
	case mode == 0:
		return "/dev/null"
	case strings.Contains(name, " "):
		return name + "\t" // it marks where the name ends
	default:
		return name
	}
}

// quote is git's quoting: C's, with octal for each byte that is not plain ASCII.
func quote(name string) string {
	var out []byte
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c < ' ' || c > '~':
			out = fmt.Appendf(out, `\%03o`, c)
		default:
			out = append(out, c)
		}
	}
	if len(out) == len(name) {
		return name
	}
	return `"` + string(out) + `"`
}

func blobID(f File) (id [sha1.Size]byte) {
	if f.Mode != 0 {
		id = sha1.Sum(append(fmt.Appendf(nil, "blob %d\x00", len(f.Content)), f.Content...))
	}
	return id
}

// appendLiteral writes content deflated, in git's own base 85. Each line starts
// with a letter for its length.
func appendLiteral(out, content []byte) []byte {
	const (
		digits  = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
		lengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	)
	var packed bytes.Buffer
	deflater := zlib.NewWriter(&packed)
	_, _ = deflater.Write(content) // a buffer takes everything
	deflater.Close()
	out = fmt.Appendf(out, "literal %d\n", len(content))
	for line := range slices.Chunk(packed.Bytes(), len(lengths)) {
		out = append(out, lengths[len(line)-1])
		for group := range slices.Chunk(line, 4) {
			var word [4]byte
			copy(word[:], group)
			var text [5]byte
			for i, n := len(text)-1, binary.BigEndian.Uint32(word[:]); i >= 0; i, n = i-1, n/85 {
				text[i] = digits[n%85]
			}
			out = append(out, text[:]...)
		}
		out = append(out, '\n')
	}
	return append(out, '\n')
}
