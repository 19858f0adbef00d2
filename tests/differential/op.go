package differential

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"golang.org/x/sys/unix"
)

// kind names an entry of calls.
type kind string

// op is one operation, as plain data, so that it can be sent and replayed.
type op struct {
	Kind kind
	// At is the slot of the directory where Path starts, or top.
	At       int
	Path, To string
	// Slot and Other number descriptors, and Map a mapping.
	Slot, Other, Map int
	Offset, From     int64
	Length           int
	Flags            int
	Mode             uint32
	// Fill seeds the bytes that are written.
	Fill uint64
	// Outside has it made on the real directory. Reopen then reads at once.
	Outside, Reopen bool
}

const (
	top      = -1
	slots    = 6
	mappings = 3
	pageSize = 4096
	// mapSize covers most of the offsets in use.
	mapSize = 16 * pageSize
)

// names are few, so that operations meet. No path or symlink has "..", so none
// leaves the round's directory.
var names = []string{"a", "b", "c", "d", "e"}

func (o op) String() string {
	text := strings.NewReplacer(
		"PATH", o.spelled(), "TO", o.To, "FD", fmt.Sprint("fd", o.Slot), "OTHER", fmt.Sprint("fd", o.Other),
		"MAP", fmt.Sprint("map", o.Map), "OFFSET", fmt.Sprint("offset=", o.Offset), "FROM", fmt.Sprint("from=", o.From),
		"LENGTH", fmt.Sprint("length=", o.Length), "FLAGS", fmt.Sprintf("flags=%#x", o.Flags), "MODE", fmt.Sprintf("mode=%#o", o.Mode),
	).Replace(string(o.Kind) + " " + calls[o.Kind].arguments)
	if o.Outside {
		return fmt.Sprintf("OUTSIDE %s (reopen: %t)", text, o.Reopen)
	}
	return text
}

func (o op) spelled() string {
	if o.At == top {
		return o.Path
	}
	return fmt.Sprintf("fd%d/%s", o.At, o.Path)
}

func (o op) data() []byte {
	data := make([]byte, o.Length)
	_, _ = rand.NewChaCha8([32]byte{byte(o.Fill), byte(o.Fill >> 8), byte(o.Fill >> 16)}).Read(data) // It never fails.
	return data
}

// generator draws operations. It looks at the bare side, to make most succeed.
type generator struct {
	*rand.Rand
	bare    *side
	kinds   []kind // each as often as its weight
	outside bool
	// Every mode has the bits in granted, and none has those in withheld.
	granted, withheld uint32
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (g generator) next() op {
	o := op{
		Kind: pick(g.Rand, g.kinds...), At: top, Slot: g.slot(), Other: g.slot(), Map: g.IntN(mappings),
		Offset: g.size(), From: g.size(), Length: int(g.size()), Fill: g.Uint64(),
		Mode: pick[uint32](g.Rand, 0o755, 0o755, 0o755, 0o700, 0o777, 0o775, 0o750, 0o1777),
	}
	c := calls[o.Kind]
	if c.outside && g.outside && g.IntN(25) == 0 {
		o.Outside, o.Reopen = true, g.IntN(2) == 0
	} else if slot := g.IntN(slots); fileType(g.bare.fds[slot], "") == unix.S_IFDIR {
		o.At = slot
	}
	if strings.Contains(c.arguments, "PATH") {
		o.Path = g.path(g.bare.dir(o), c.wants)
	}
	if strings.Contains(c.arguments, "TO") {
		o.To = g.path(g.bare.root, pick(g.Rand, absent, absent, fileType(g.bare.dir(o), o.Path)))
	}
	if c.draw != nil {
		c.draw(g, &o)
	}
	return o
}

// size favours small sizes and page boundaries, and at times exceeds a request.
func (g generator) size() int64 {
	switch n := g.IntN(200); {
	case n == 0:
		return g.Int64N(3 << 19)
	case n < 20:
		return 0
	case n < 80:
		return g.Int64N(100)
	case n < 130:
		return max(0, g.Int64N(8)*pageSize+g.Int64N(3)-1)
	case n < 190:
		return g.Int64N(5 * pageSize)
	}
	return g.Int64N(50 * pageSize)
}

func (g generator) slot() int {
	slot := g.IntN(slots)
	if fileType(g.bare.fds[slot], "") != unix.S_IFREG {
		return g.IntN(slots)
	}
	return slot
}

// path tries a few times for a file of the wanted type.
func (g generator) path(dir int, wants uint32) (path string) {
	for range 6 {
		path = pick(g.Rand, names...)
		for depth := 0; depth < 3 && g.IntN(3) > 0; depth++ {
			if t := fileType(dir, path); t != unix.S_IFDIR && (t != unix.S_IFLNK || g.IntN(4) > 0) {
				break
			}
			path += "/" + pick(g.Rand, names...)
		}
		if t := fileType(dir, path); t == wants || wants == present && t != absent {
			break
		}
	}
	return path
}

// These stand beside the S_IFMT values.
const absent, present uint32 = 0, 1

func fileType(dir int, path string) uint32 {
	var st unix.Stat_t
	if unix.Fstatat(dir, path, &st, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != nil {
		return absent
	}
	return st.Mode & unix.S_IFMT
}

func drawFlags(choices ...int) func(generator, *op) {
	return func(g generator, o *op) { o.Flags = pick(g.Rand, choices...) }
}

func drawOpen(g generator, o *op) {
	o.Slot = g.IntN(slots)
	o.Flags = pick(g.Rand, unix.O_RDONLY, unix.O_WRONLY, unix.O_RDWR, unix.O_RDWR)
	for _, flag := range []int{unix.O_CREAT, unix.O_CREAT, unix.O_CREAT, unix.O_TRUNC, unix.O_APPEND, unix.O_NOFOLLOW} {
		if g.IntN(6) == 0 {
			o.Flags |= flag
		}
	}
	if g.IntN(10) == 0 {
		o.Flags |= pick(g.Rand, unix.O_CREAT|unix.O_EXCL, unix.O_PATH, unix.O_NONBLOCK, unix.O_NOATIME, unix.O_DIRECTORY)
	}
	o.Mode = pick[uint32](g.Rand, 0o644, 0o644, 0o666, 0o600, 0o755, 0o444) | g.granted
}

func drawMode(g generator, o *op) {
	if g.IntN(3) == 0 {
		o.Mode = pick[uint32](g.Rand, 0o644, 0o444, 0o555, 0o300, 0, 0o4755, 0o2755)&^g.withheld | g.granted
	}
}

// searchable returns the mode for chmod to give a file. A directory stays
// readable and searchable by its owner: see the package comment.
func searchable(file string, mode uint32) uint32 {
	var st unix.Stat_t
	if unix.Stat(file, &st) == nil && st.Mode&unix.S_IFMT == directory {
		return mode | 0o500
	}
	return mode
}
