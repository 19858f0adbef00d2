package gitrepo

import (
	"bufio"
	"compress/zlib"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	maxObjectSize = 32 * mib // a tree of about half a million names
	// maxWork limits the bytes that are inflated and copied for one object.
	maxWork   = 256 * mib
	maxStores = 16
)

// An objectID is a raw hash, or "" for none.
type objectID string

func parseID(text string) objectID {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != 20 && len(raw) != 32 {
		return ""
	}
	return objectID(raw)
}

type objectType string

const (
	commitObject objectType = "commit"
	treeObject   objectType = "tree"
	blobObject   objectType = "blob"
	tagObject    objectType = "tag"
)

// objectHash returns a hash that is ready for the object's content.
func (r *Repo) objectHash(kind objectType, size int64) hash.Hash {
	h := r.hash.New()
	fmt.Fprintf(h, "%s %d\x00", kind, size)
	return h
}

// object returns an object's content, checked against its id and type.
func (r *Repo) object(id objectID, kind objectType) (string, bool) {
	if len(id) != r.hash.Size() {
		return "", false
	}
	valid := func(data string) bool {
		h := r.objectHash(kind, int64(len(data)))
		_, _ = io.WriteString(h, data)
		return objectID(h.Sum(nil)) == id
	}
	work := inflater{left: maxWork}
	// A repack can move the object between two looks, so look twice.
	for range 2 {
		for _, store := range r.stores() {
			if data, ok := r.loose(&work, store, id); ok && valid(data) {
				return data, true
			}
			for _, pack := range r.packs(store) {
				if data, ok := r.packed(&work, pack, id); ok && valid(data) {
					return data, true
				}
			}
		}
	}
	return "", false
}

// stores returns the object directory and its alternates.
func (r *Repo) stores() []string {
	var stores []string
	tried := 0
	add := func(path string) {
		if tried++; tried > maxStores {
			return
		}
		if dir, ok := r.disk.directory(path); ok && !slices.Contains(stores, dir) {
			stores = append(stores, dir)
		}
	}
	add(child(r.commonDir, "objects"))
	for i := 0; i < len(stores); i++ {
		for line := range strings.SplitSeq(r.pointer(child(stores[i], "info/alternates")), "\n") {
			if line != "" && line[0] != '#' {
				add(from(stores[i], line))
			}
		}
	}
	return stores
}

func (r *Repo) loose(work *inflater, store string, id objectID) (string, bool) {
	name := hex.EncodeToString([]byte(id))
	file, err := r.disk.open(child(store, name[:2]+"/"+name[2:]), unix.S_IFREG)
	if err != nil {
		return "", false
	}
	defer file.Close()
	data, ok := work.inflate(file, 0)
	_, content, _ := strings.Cut(data, "\x00")
	return content, ok
}

// An inflater unpacks the pieces of one object within a budget.
type inflater struct {
	left   int64
	input  *bufio.Reader
	stream io.ReadCloser
}

// spend reports whether the budget allows size more bytes.
func (w *inflater) spend(size int64) bool {
	w.left -= size
	return size <= maxObjectSize && w.left >= 0
}

// inflate returns the zlib stream at offset.
func (w *inflater) inflate(file io.ReaderAt, offset int64) (string, bool) {
	// The charge for starting also ends a cycle of deltas.
	if !w.spend(16 << 10) {
		return "", false
	}
	source := io.NewSectionReader(file, offset, maxObjectSize)
	var err error
	if w.stream == nil {
		w.input = bufio.NewReader(source)
		w.stream, err = zlib.NewReader(w.input)
	} else {
		w.input.Reset(source)
		err = w.stream.(zlib.Resetter).Reset(w.input, nil)
	}
	if err != nil {
		w.stream = nil
		return "", false
	}
	data, err := io.ReadAll(io.LimitReader(w.stream, maxObjectSize+1))
	consumed, _ := source.Seek(0, io.SeekCurrent)
	return string(data), w.spend(max(int64(len(data)), consumed)) && err == nil
}
