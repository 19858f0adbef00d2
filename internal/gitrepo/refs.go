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
	read, value := r.fileRef, r.head
	if last(r.options, refStorage) == "reftable" {
		read, value = r.tableRef, "ref: HEAD"
	}
	for range maxRefDepth {
		name, symbolic := strings.CutPrefix(value, "ref:")
		if !symbolic {
			return parseID(value)
		}
		value = read(strings.TrimSpace(name))
	}
	return ""
}

// fileRef returns a ref's text. git packs a ref before it removes the loose
// file, so looking in this order never misses it.
func (r *Repo) fileRef(name string) string {
	if !strings.HasPrefix(name, "refs/") || name != path.Clean(name) {
		return ""
	}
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
