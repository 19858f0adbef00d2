package gitrepo

import (
	"cmp"
	"crypto"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
)

// An index is the index file and, if it is split, the shared file it amends.
type index struct {
	own, shared *indexFile
	written     unix.Timespec
}

func (r *Repo) index() index {
	if r.staged != nil {
		return *r.staged
	}
	var x index
	r.staged = &x
	if x.own, x.written = r.indexFile(cmp.Or(r.indexName, "index")); x.own != nil && x.own.base != "" {
		x.shared, _ = r.indexFile("sharedindex." + hex.EncodeToString([]byte(x.own.base)))
	}
	return x
}

func (r *Repo) indexFile(name string) (*indexFile, unix.Timespec) {
	n, err := r.disk.follow(child(r.gitDir, name))
	if err != nil {
		return nil, unix.Timespec{}
	}
	defer n.close()
	return r.indexes.of(&n, r.hash.String(), func(data []byte) (*indexFile, int) {
		return parseIndex(data, r.hash.Size())
	}), n.stat.Mtim
}

func (x index) find(name string) (entry, bool) {
	return x.first(name, func(a, b string) bool { return a == b })
}

// first returns an entry from the run, starting at name, that matches it.
func (x index) first(name string, matches func(entry, name string) bool) (entry, bool) {
	if x.own == nil {
		return entry{}, false
	}
	if i := x.own.search(name); i < len(x.own.entries) && matches(x.own.entries[i].name, name) {
		return x.own.entries[i], true
	}
	if x.shared == nil {
		return entry{}, false
	}
	for i := x.shared.search(name); i < len(x.shared.entries) && matches(x.shared.entries[i].name, name); i++ {
		if x.own.deleted.has(i) {
			continue
		}
		found := x.shared.entries[i]
		if fields, ok := x.own.replaced[i]; ok {
			found.fields = fields
		}
		return found, true
	}
	return entry{}, false
}

// sparseAbove returns the entry that stands for a whole directory above name in
// a sparse index. Such an index is never split.
func (x index) sparseAbove(name string) (entry, bool) {
	if x.own == nil {
		return entry{}, false
	}
	i := x.own.search(name) - 1
	if i < 0 {
		return entry{}, false
	}
	dir := x.own.entries[i]
	return dir, strings.HasSuffix(dir.name, "/") && strings.HasPrefix(name, dir.name)
}

func (f *indexFile) search(name string) int {
	i, _ := slices.BinarySearchFunc(f.entries, name, func(e entry, name string) int { return strings.Compare(e.name, name) })
	return i
}

// entries returns them all, in order.
func (x index) entries() []entry {
	if x.own == nil {
		return nil
	} else if x.shared == nil {
		return x.own.entries
	}
	all := slices.Clone(x.own.entries)
	for i, e := range x.shared.entries {
		if replaced, ok := x.own.replaced[i]; ok {
			e.fields = replaced
		}
		if !x.own.deleted.has(i) {
			all = append(all, e)
		}
	}
	slices.SortStableFunc(all, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return all
}

// An entry is a name and its fixed fields as they are on disk: ten 32-bit
// numbers from stat, the object id, and 16 bits of flags. Its further flags are folded into those.
type entry struct{ name, fields string }

const statBytes = 40

// Bits of the first byte of an entry's flags. A file that is only meant to be added has the stage bits too.
const assumeValid, extendedFlag, stageBits = 0x80, 0x40, 0x30

func (e entry) flags() byte { return e.fields[len(e.fields)-2] }

// stages reports whether the entry is a file that a commit would take.
func (e entry) stages() bool { return e.flags()&stageBits == 0 && e.mode() != gitlinkMode }

// unwatched reports whether git does not look at the entry's file.
func (e entry) unwatched() bool { return e.flags()&assumeValid != 0 || e.mode() == gitlinkMode }

func (e entry) mode() uint32 { return e.number(6) }

func (e entry) id(hash crypto.Hash) objectID {
	return objectID(e.fields[statBytes : statBytes+hash.Size()])
}

func (e entry) blob(hash crypto.Hash) Blob { return Blob{e.id(hash), e.mode()} }

func (e entry) number(i int) uint32 { return binary.BigEndian.Uint32([]byte(e.fields[4*i : 4*i+4])) }

// vouchesFor reports whether git saw this very file hold the entry's content.
// A file as new as the index may have changed again within the same tick.
func (x index) vouchesFor(e entry, s filestate.State) bool {
	is := func(i int, time int64) bool {
		return e.number(i) == uint32(time/1e9) && e.number(i+1) == uint32(time%1e9)
	}
	return e.flags()&stageBits == 0 && (s.Ctime == 0 || is(0, s.Ctime)) && is(2, s.Mtime) &&
		e.number(5) == uint32(s.Ino) && e.number(9) == uint32(s.Size) && max(s.Mtime, s.Ctime) < x.written.Nano()
}
