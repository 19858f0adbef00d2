package gitrepo

import (
	"strings"

	"golang.org/x/sys/unix"
)

// maxHashed is the largest file that is hashed. Above it only the index counts.
const maxHashed = 1024 * mib

// Committed reports whether the content of the readable descriptor fd is what
// HEAD holds at path. It leaves the descriptor's offset alone.
func (r *Repos) Committed(path string, fd int) bool {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return false
	}
	repo := r.Find(path)
	if repo == nil {
		return false
	}
	name := repo.name(path)
	want, ok := repo.blobAt(repo.treeOf(repo.headCommit()), name)
	if !ok {
		return false
	}
	// With autocrlf or a filter the bytes differ from the blob's, and only git
	// knows how. Its index says whether it found them to be the same.
	index := repo.index()
	if e, ok := index.find(name); ok && e.id(repo.hash) == want && index.vouchesFor(e, &st) {
		return true
	}
	return st.Size <= maxHashed && repo.hashFile(fd, st.Size) == want
}

// hashFile returns the blob id of a file's content, or "" if its size changes.
func (r *Repo) hashFile(fd int, size int64) objectID {
	hash := r.objectHash(blobObject, size)
	buf := make([]byte, min(size+1, 128<<10))
	for offset := int64(0); offset <= size; {
		n, err := unix.Pread(fd, buf, offset)
		switch {
		case err == unix.EINTR:
			continue
		case n == 0 && offset == size:
			return objectID(hash.Sum(nil))
		case n <= 0:
			return ""
		}
		hash.Write(buf[:n])
		offset += int64(n)
	}
	return ""
}

// treeOf returns a commit's tree, or "".
func (r *Repo) treeOf(commit objectID) objectID {
	if id, ok := r.commits.get(string(commit)); ok {
		return id
	}
	data, ok := r.object(commit, commitObject)
	if !ok {
		return ""
	}
	line, _, _ := strings.Cut(data, "\n")
	id := parseID(strings.TrimPrefix(line, "tree "))
	r.commits.put(string(commit), id, 0)
	return id
}

type tree map[string]treeEntry

type treeEntry struct {
	id    objectID
	isDir bool
}

// blobAt returns the blob at name below a tree.
func (r *Repo) blobAt(root objectID, name string) (objectID, bool) {
	at := treeEntry{root, true}
	for part := range strings.SplitSeq(name, "/") {
		if !at.isDir {
			return "", false
		}
		at = r.tree(at.id)[part]
	}
	return at.id, at.id != "" && !at.isDir
}

func (r *Repo) tree(id objectID) tree {
	if t, ok := r.trees.get(string(id)); ok {
		return t
	}
	data, ok := r.object(id, treeObject)
	if !ok {
		return nil
	}
	t := tree{}
	for c := (&cursor{rest: data}); c.rest != ""; {
		mode, name, id := c.until(' '), c.until(0), objectID(c.take(r.hash.Size()))
		const submodule = "160000"
		if !c.failed && mode != submodule {
			t[name] = treeEntry{id, strings.TrimPrefix(mode, "0") == "40000"}
		}
	}
	r.trees.put(string(id), t, len(data)+64*len(t))
	return t
}
