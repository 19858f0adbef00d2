package gitrepo

import (
	"cmp"
	"io"
	"slices"
	"sort"
	"strings"

	"golang.org/x/sys/unix"
)

// maxPackFiles limits the names read from one pack directory.
const maxPackFiles = 16384

// packs returns the paths of a store's packs, less the extension.
func (r *Repo) packs(store string) (packs []string) {
	dir, err := r.disk.open(child(store, "pack"), unix.S_IFDIR)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(maxPackFiles)
	for _, name := range names {
		if base, ok := strings.CutSuffix(name, ".idx"); ok {
			packs = append(packs, child(dir.Name(), base))
		}
	}
	return packs
}

// packed reads an object from a pack, as gitformat-pack(5) describes.
func (r *Repo) packed(work *inflater, path string, id objectID) (string, bool) {
	idx, err := r.disk.open(path+".idx", unix.S_IFREG)
	if err != nil {
		return "", false
	}
	defer idx.Close()
	offset := findOffset(idx, id)
	if offset <= 0 {
		return "", false
	}
	pack, err := r.disk.open(path+".pack", unix.S_IFREG)
	if err != nil {
		return "", false
	}
	defer pack.Close()

	var deltas []string
	for offset > 0 {
		const offsetDelta, idDelta = 6, 7
		c := readAt(pack, offset, 64)
		read := len(c.rest)
		first := c.number(1)
		if first&0x80 != 0 {
			c.size()
		}
		kind, base := first>>4&7, int64(0)
		switch kind {
		case offsetDelta:
			base = offset - c.offset()
		case idDelta: // a pack on disk holds its own bases
			base = findOffset(idx, objectID(c.take(len(id))))
		}
		data, ok := work.inflate(pack, offset+int64(read-len(c.rest)))
		if !ok || c.failed {
			break
		}
		if kind < offsetDelta {
			for _, delta := range slices.Backward(deltas) {
				if data, ok = applyDelta(work, data, delta); !ok {
					break
				}
			}
			return data, ok
		}
		deltas, offset = append(deltas, data), base
	}
	return "", false
}

// readAt returns a cursor over as much of the range as can be read.
func readAt(file io.ReaderAt, offset int64, size int) *cursor {
	buf := make([]byte, size)
	n, _ := file.ReadAt(buf, offset)
	return &cursor{rest: string(buf[:n])}
}

// findOffset looks id up in a version 2 pack index. It returns 0 if it is absent.
func findOffset(idx io.ReaderAt, id objectID) int64 {
	const fanout, names = 8, 8 + 256*4
	header := readAt(idx, 0, names).rest
	if id == "" || len(header) < names || header[:fanout] != "\xfftOc\x00\x00\x00\x02" {
		return 0
	}
	upTo := func(firstByte int) int64 {
		if firstByte < 0 {
			return 0
		}
		return int64((&cursor{rest: header[fanout+4*firstByte:]}).number(4))
	}
	low, high, count, size := upTo(int(id[0])-1), upTo(int(id[0])), upTo(255), int64(len(id))
	i, found := sort.Find(int(high-low), func(i int) int {
		return strings.Compare(string(id), readAt(idx, names+(low+int64(i))*size, len(id)).rest)
	})
	if !found {
		return 0
	}
	const large = 1 << 31
	offsets := names + count*(size+4)
	offset := int64(readAt(idx, offsets+4*(low+int64(i)), 4).number(4))
	if offset >= large {
		offset = int64(readAt(idx, offsets+4*count+8*(offset-large), 8).number(8))
	}
	return offset
}

func applyDelta(work *inflater, base, delta string) (string, bool) {
	c := &cursor{rest: delta}
	baseSize, size := c.size(), c.size()
	if baseSize != int64(len(base)) || !work.spend(size) {
		return "", false
	}
	var out strings.Builder
	out.Grow(int(size))
	for c.rest != "" {
		op := c.number(1)
		var piece string
		if op&0x80 == 0 {
			piece = c.take(int(op))
		} else {
			// Each low bit says that one byte follows: four of offset, three of length.
			var packed uint64
			for bit := range 7 {
				if op>>bit&1 != 0 {
					packed |= c.number(1) << (8 * bit)
				}
			}
			start, length := packed&0xffffffff, cmp.Or(packed>>32, 0x10000)
			if start+length <= uint64(len(base)) {
				piece = base[start : start+length]
			}
		}
		if piece == "" || int64(out.Len()+len(piece)) > size {
			return "", false
		}
		out.WriteString(piece)
	}
	return out.String(), !c.failed && int64(out.Len()) == size
}
