package gitrepo

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	maxIndexSize = 256 * mib // about two million files
	maxBitmap    = maxIndexSize / 64 / 64
)

// An indexFile is one file in the format of gitformat-index(5).
type indexFile struct {
	entries []entry // sorted by name
	// trees has the directories, each with a slash, whose entries are known to make that tree.
	trees map[string]objectID

	// For a split index: the shared file, and changes to it by position.
	base     objectID
	deleted  bitmap
	replaced map[int]string
}

// parseIndex returns nil for a file that it does not fully understand.
func parseIndex(data []byte, hashSize int) (*indexFile, int) {
	return scanIndex(data, hashSize, func(entry, int) {})
}

// scanIndex is parseIndex, and calls each with every entry and its offset in data.
func scanIndex(data []byte, hashSize int, each func(e entry, offset int)) (*indexFile, int) {
	if len(data) < 12+hashSize || string(data[:4]) != "DIRC" {
		return nil, 0
	}
	c := &cursor{rest: string(data[4 : len(data)-hashSize])}
	version, count, fixed := c.number(4), c.number(4), statBytes+hashSize+2
	if version < 2 || version > 4 || count > uint64(len(c.rest)/fixed) {
		return nil, 0
	}
	f := &indexFile{entries: make([]entry, count)}
	name, expanded := "", 0
	for i := range f.entries {
		start := len(c.rest)
		fields := c.take(fixed)
		if !c.failed && fields[fixed-2]&extendedFlag != 0 {
			fields = withExtended(fields, c.number(2))
		}
		if version == 4 {
			keep := int64(len(name)) - c.offset()
			// Each name can repeat the one before, so a small file can expand hugely.
			if keep < 0 || expanded > min(maxIndexSize, 64*len(data)) {
				return nil, 0
			}
			name = name[:keep] + c.until(0)
			expanded += len(name)
		} else {
			name = c.until(0)
			c.take((len(c.rest) - start) & 7)
		}
		if c.failed {
			return nil, 0
		}
		f.entries[i] = entry{name, fields}
		each(f.entries[i], len(data)-hashSize-start)
	}
	for c.rest != "" {
		signature := c.take(4)
		body := &cursor{rest: c.take(int(c.number(4)))}
		switch {
		case c.failed:
		case signature == "link":
			f.link(body, hashSize)
		case signature == "TREE":
			f.trees = map[string]objectID{}
			if f.readTrees(body, "", hashSize); body.failed { // it is only a cache
				f.trees, body.failed = nil, false
			}
		case signature != "sdir" && (signature[0] < 'A' || signature[0] > 'Z'):
			body.fail() // only a capital marks an extension as optional
		}
		if c.failed || body.failed {
			return nil, 0
		}
	}
	return f, len(data) + expanded + 32*int(count) + 128*len(f.trees) + 48*len(f.replaced) + 8*len(f.deleted)
}

// withExtended folds an entry's further flags into its first.
func withExtended(fields string, extended uint64) string {
	const skipWorktree, intentToAdd = 0x4000, 0x2000
	folded := []byte(fields)
	if extended&skipWorktree != 0 {
		folded[len(folded)-2] |= assumeValid
	}
	if extended&intentToAdd != 0 {
		folded[len(folded)-2] |= stageBits
	}
	return string(folded)
}

// readTrees reads a directory of the cache of trees, and those below it.
func (f *indexFile) readTrees(c *cursor, above string, hashSize int) {
	dir := above + c.until(0) + "/"
	entries := c.until(' ')
	below, _ := strconv.Atoi(c.until('\n'))
	if !strings.HasPrefix(entries, "-") {
		f.trees[dir[1:]] = objectID(c.take(hashSize))
	}
	if len(dir) > unix.PathMax {
		c.fail()
	}
	for ; below > 0 && !c.failed; below-- {
		f.readTrees(c, dir, hashSize)
	}
}

// link reads the extension of a split index. The first entries have no names:
// they replace the shared entries that a bitmap marks.
func (f *indexFile) link(c *cursor, hashSize int) {
	if f.replaced != nil {
		c.fail()
		return
	}
	f.replaced = map[int]string{}
	if base := c.take(hashSize); strings.Trim(base, "\x00") != "" {
		f.base = objectID(base)
	}
	if c.rest == "" {
		return
	}
	f.deleted = readBitmap(c)
	replace := readBitmap(c)
	for i := range 64 * len(replace) {
		if !replace.has(i) {
			continue
		}
		if len(f.entries) == 0 {
			c.fail()
			return
		}
		f.replaced[i], f.entries = f.entries[0].fields, f.entries[1:]
	}
}

type bitmap []uint64

func (b bitmap) has(i int) bool { return i/64 < len(b) && b[i/64]>>(i%64)&1 != 0 }

// readBitmap expands an EWAH bitmap. Each marker word gives a run of equal
// words, and the count of literal words after it.
func readBitmap(c *cursor) (b bitmap) {
	c.take(4) // the length in bits
	words := &cursor{rest: c.take(8 * int(c.number(4)))}
	c.take(4) // the position of the last marker
	for words.rest != "" {
		marker := words.number(8)
		run, literals := marker>>1&0xffffffff, marker>>33
		if uint64(len(b))+run+literals > maxBitmap || 8*literals > uint64(len(words.rest)) {
			c.fail()
			return nil
		}
		for range run {
			b = append(b, -(marker & 1))
		}
		for range literals {
			b = append(b, words.number(8))
		}
	}
	return b
}
