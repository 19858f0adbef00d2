package gitrepo

import (
	"encoding/hex"
	"slices"
	"strings"
)

const (
	maxTables  = 256 // git compacts the stack to a handful
	maxRefName = 4096
)

// tableRef is ref for a repository that keeps its refs in reftables.
func (r *Repo) tableRef(name string) string {
	dir := child(r.commonDir, "reftable")
	if name == "HEAD" {
		dir = child(r.gitDir, "reftable")
	}
	// A compaction can remove a table after the list was read.
	for range 3 {
		if value, ok := r.searchTables(dir, name); ok {
			return value
		}
	}
	return ""
}

func (r *Repo) searchTables(dir, name string) (value string, ok bool) {
	tables := strings.Fields(r.pointer(child(dir, "tables.list")))
	if len(tables) > maxTables {
		return "", true
	}
	for _, table := range slices.Backward(tables) {
		refs := r.reftables.at(&r.disk, from(dir, table), parseReftable)
		if refs == nil {
			return "", false
		}
		if value, ok := refs[name]; ok {
			return value, true
		}
	}
	return "", true
}

// parseReftable returns HEAD and the branches as loose files would hold them,
// with "" for a deleted one. It returns nil for a corrupt table.
func parseReftable(data []byte) (refs map[string]string, cost int) {
	text := string(data)
	c := &cursor{rest: text}
	magic, version := c.take(4), c.number(1)
	c.take(3 + 8 + 8) // the block size and the range of updates
	hashSize := 20
	if version == 2 && c.take(4) == "s256" {
		hashSize = 32
	}
	if magic != "REFT" || version < 1 || version > 2 {
		return nil, 0
	}
	refs = map[string]string{}
	// The first block's length counts the file's header.
	for counted := len(text) - len(c.rest); strings.HasPrefix(c.rest, "r"); counted = 0 {
		c.take(1)
		block := c.take(int(c.number(3)) - 4 - counted)
		if len(block) < 2 {
			return nil, 0
		}
		restarts := int((&cursor{rest: block[len(block)-2:]}).number(2))
		records := &cursor{rest: block[:max(len(block)-2-3*restarts, 0)]}
		for name := ""; records.rest != ""; {
			var value string
			name, value = readRefRecord(records, name, hashSize)
			// Names repeat each other's beginnings, so a small file can expand hugely.
			if cost += len(name); records.failed || cost > min(64*len(data), 256*mib) {
				return nil, 0
			}
			if name == "HEAD" || strings.HasPrefix(name, branches) {
				refs[name] = value
				cost += len(value) + 64
			}
		}
		c.rest = strings.TrimLeft(c.rest, "\x00")
	}
	return refs, cost
}

func readRefRecord(c *cursor, previous string, hashSize int) (name, value string) {
	keep, lengthAndType := c.offset(), c.offset()
	if keep > int64(len(previous)) || keep+lengthAndType>>3 > maxRefName {
		c.fail()
		return "", ""
	}
	name = previous[:keep] + c.take(int(lengthAndType>>3))
	c.offset() // the update's number
	switch lengthAndType & 7 {
	case 0: // deleted
	case 1:
		value = hex.EncodeToString([]byte(c.take(hashSize)))
	case 2: // a tag, and what it points to
		value = hex.EncodeToString([]byte(c.take(hashSize)))
		c.take(hashSize)
	case 3:
		value = "ref: " + c.take(int(c.offset()))
	default:
		c.fail()
	}
	return name, value
}
