package gitrepo

import (
	"strconv"
	"strings"
)

// tree has a directory's entries by name.
type tree map[string]Blob

func (r *Repo) headTree() objectID {
	if r.root == nil {
		r.root = new(r.commit(r.headCommit()).tree)
	}
	return *r.root
}

// blobAt returns the blob at name below a tree.
func (r *Repo) blobAt(root objectID, name string) Blob {
	at := Blob{root, dirMode}
	for part := range strings.SplitSeq(name, "/") {
		if at.Mode != dirMode {
			return Blob{}
		}
		at = r.tree(at.id)[part]
	}
	if at.Mode == dirMode {
		return Blob{}
	}
	return at
}

// tree leaves out submodules.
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
		mode, _ := strconv.ParseUint(c.until(' '), 8, 32)
		name, id := c.until(0), objectID(c.take(r.hash.Size()))
		if !c.failed && mode != gitlinkMode {
			t[name] = Blob{id, uint32(mode)}
		}
	}
	r.trees.put(string(id), t, len(data)+64*len(t))
	return t
}
