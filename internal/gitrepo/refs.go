package gitrepo

import (
	"bytes"
	"path"
	"strings"
)

const (
	branches    = "refs/heads/"
	maxRefDepth = 5 // as in git
)

// headCommit returns the commit that HEAD names, or "".
func (r *Repo) headCommit() objectID {
	value := r.ref("HEAD")
	for range maxRefDepth {
		name, symbolic := strings.CutPrefix(value, "ref:")
		if !symbolic {
			return parseID(value)
		}
		value = r.ref(strings.TrimSpace(name))
	}
	return ""
}

// ref returns a ref's text: an id in hex, "ref: NAME", or "".
func (r *Repo) ref(name string) string {
	switch {
	case last(r.options, refStorage) == "reftable":
		return r.tableRef(name)
	case name == "HEAD":
		return r.head
	case !strings.HasPrefix(name, "refs/") || name != path.Clean(name):
		return ""
	}
	// git packs a ref before it removes the loose file, so this order never misses it.
	if value := r.pointer(child(r.commonDir, name)); value != "" {
		return value
	}
	return r.packedRefs.at(&r.disk, child(r.commonDir, "packed-refs"), parsePackedRefs)[name]
}

// parsePackedRefs keeps only branches: tags and remotes can run to millions.
func parsePackedRefs(data []byte) (refs map[string]string, cost int) {
	refs = map[string]string{}
	for line := range bytes.Lines(data) {
		id, name, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(" "))
		if len(id) >= 40 && bytes.HasPrefix(name, []byte(branches)) {
			refs[string(name)] = string(id)
			cost += len(line) + 64
		}
	}
	return refs, cost
}

// packedRef searches for one of the refs that parsePackedRefs leaves out.
func (r *Repo) packedRef(name string) objectID {
	if !strings.HasPrefix(name, "refs/") || strings.HasPrefix(name, branches) {
		return ""
	}
	n, err := r.disk.follow(child(r.commonDir, "packed-refs"))
	if err != nil {
		return ""
	}
	defer n.close()
	data, _ := n.read(r.packedRefs.limit) // or else it is not there
	before, _, found := bytes.Cut(data, []byte(" "+name+"\n"))
	if !found {
		return ""
	}
	return parseID(string(before[bytes.LastIndexByte(before, '\n')+1:]))
}
