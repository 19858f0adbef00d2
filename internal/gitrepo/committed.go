package gitrepo

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
)

const (
	// maxHashed is the largest file that is hashed. Above it only the index counts.
	maxHashed = 1024 * mib
	// maxConverted is the largest file whose line endings are looked at.
	maxConverted = 4 * mib
	maxPointer   = 1024 // of git-lfs
)

// The modes of git's entries.
const (
	dirMode, gitlinkMode = 0o040000, 0o160000
)

// Blob is what a commit or the index has at a path. The zero Blob is nothing.
type Blob struct {
	id   objectID
	Mode uint32
}

// Exists reports whether anything is there.
func (b Blob) Exists() bool { return b.id != "" }

// String returns the object's name.
func (b Blob) String() string { return fmt.Sprintf("%x", string(b.id)) }

// Committed reports whether the content of the readable descriptor fd is what
// HEAD holds at path. It leaves the descriptor's offset alone.
func (r *Repos) Committed(path string, fd int) bool {
	state, err := filestate.Describe(fd)
	repo := r.Find(path)
	return err == nil && state.IsFile() && repo.Holds(path, repo.InHead(path), fd, state)
}

// InHead returns what HEAD has at a path.
func (r *Repo) InHead(path string) Blob {
	if r == nil {
		return Blob{}
	}
	return r.blobAt(r.headTree(), r.name(path))
}

// InIndex returns what is staged at a path, and HEAD's where a merge has left a conflict.
func (r *Repo) InIndex(path string) Blob {
	if r == nil {
		return Blob{}
	}
	name, index := r.name(path), r.index()
	if e, ok := index.find(name); ok && e.stages() {
		return e.blob(r.hash)
	} else if _, sparse := index.sparseAbove(name); ok || sparse {
		return r.InHead(path)
	}
	return Blob{}
}

// Read returns a blob's content, if it is no longer than limit.
func (r *Repo) Read(b Blob, limit int) (string, bool) {
	if !b.Exists() {
		return "", false
	}
	data, ok := r.object(b.id, blobObject)
	return data, ok && len(data) <= limit
}

// Holds reports whether a file that is or was at path, in that state, has the blob's
// content. Its Ctime may be zero. With autocrlf or a filter the bytes differ from the
// blob's: the index says whether git found them to be the same, and CRLF and git-lfs are known here.
func (r *Repo) Holds(path string, b Blob, fd int, state filestate.State) bool {
	if r == nil || !b.Exists() || b.Mode&unix.S_IFMT != unix.S_IFREG {
		return false
	}
	index := r.index()
	if e, ok := index.find(r.name(path)); ok && e.id(r.hash) == b.id && index.vouchesFor(e, state) {
		return true
	}
	if fd < 0 || state.Size > maxHashed {
		return false
	} else if state.Size > maxConverted {
		return objectID(hashFile(r.objectHash(blobObject, state.Size), fd, state.Size)) == b.id || r.pointsTo(b, fd, state.Size)
	}
	content, err := filestate.Read(fd, state.Size+1)
	is := func(content []byte) bool {
		h := r.objectHash(blobObject, int64(len(content)))
		h.Write(content)
		return objectID(h.Sum(nil)) == b.id
	}
	crlf := []byte("\r\n")
	return err == nil && (is(content) || bytes.Contains(content, crlf) && is(bytes.ReplaceAll(content, crlf, crlf[1:])) || r.pointsTo(b, fd, state.Size))
}

// pointsTo reports whether the blob is git-lfs's pointer to the file's content.
func (r *Repo) pointsTo(b Blob, fd int, size int64) bool {
	pointer, known := r.lfsPointers.get(string(b.id))
	if !known {
		if text, ok := r.Read(b, maxPointer); ok && strings.HasPrefix(text, "version ") {
			pointer = text
		}
		r.lfsPointers.put(string(b.id), pointer, len(pointer))
	}
	return strings.HasSuffix(pointer, fmt.Sprintf("\nsize %d\n", size)) &&
		strings.Contains(pointer, fmt.Sprintf("\noid sha256:%x\n", hashFile(sha256.New(), fd, size)))
}

// hashFile returns nil if the file's size changes.
func hashFile(hash hash.Hash, fd int, size int64) []byte {
	buf := make([]byte, min(size+1, 128<<10))
	for offset := int64(0); offset <= size; {
		n, err := unix.Pread(fd, buf, offset)
		switch {
		case err == unix.EINTR:
			continue
		case n == 0 && offset == size:
			return hash.Sum(nil)
		case n <= 0:
			return nil
		}
		hash.Write(buf[:n])
		offset += int64(n)
	}
	return nil
}
