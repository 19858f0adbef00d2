package filestate

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// HashLimit is the largest file that is hashed just to know it again after a
// touch. Up to this size a Sum is the XXH3-128 of the bytes.
const HashLimit = 16 << 20

// A larger file's Sum covers its length, and the offset and bytes of each block
// that is not all zeros. So holes are not read, and where they lie does not
// matter. Such a Sum starts with blockwiseMark. Stores hold these sums.
const (
	blockSize     = 64 << 10
	blockwiseMark = 0x67686232
)

// Sum identifies content. The zero Sum is unknown.
type Sum xxh3.Uint128

// Known reports whether it is any content's.
func (s Sum) Known() bool { return s != Sum{} }

// String returns it as 32 hex digits.
func (s Sum) String() string { return fmt.Sprintf("%016x%016x", s.Hi, s.Lo) }

// SumOf hashes content of up to HashLimit bytes.
func SumOf(content []byte) Sum { return Sum(xxh3.Hash128(content)) }

type hashing struct {
	xxh3.Hasher
	block [blockSize]byte
}

var (
	hashings  = sync.Pool{New: func() any { return new(hashing) }}
	zeroBlock [blockSize]byte
)

// Hash returns the sum of a file's first size bytes.
func Hash(fd int, size int64) (Sum, error) {
	if size <= HashLimit {
		return HashRange(fd, 0, size)
	}
	h := hashings.Get().(*hashing)
	defer hashings.Put(h)
	h.Reset()
	number := func(n int64) { _, _ = h.Write(binary.LittleEndian.AppendUint64(nil, uint64(n))) }
	var at int64
	err := Extents(fd, 0, size, func(start, end int64) error {
		for at = max(at, start&^(blockSize-1)); at < end; at += blockSize {
			block := h.block[:min(blockSize, size-at)]
			if err := ReadFull(fd, block, at); err != nil {
				return err
			}
			if !bytes.Equal(block, zeroBlock[:len(block)]) {
				number(at)
				_, _ = h.Write(block)
			}
		}
		return nil
	})
	if err == nil {
		err = ReadFull(fd, h.block[:1], size-1) // a short file must not pass for a hole
	}
	number(size)
	sum := Sum(h.Sum128())
	sum.Hi = blockwiseMark<<32 | sum.Hi>>32
	return sum, err
}

// HashRange returns the XXH3-128 of the bytes between from and to.
func HashRange(fd int, from, to int64) (Sum, error) {
	h := hashings.Get().(*hashing)
	defer hashings.Put(h)
	for h.Reset(); from < to; from += blockSize {
		block := h.block[:min(blockSize, to-from)]
		if err := ReadFull(fd, block, from); err != nil {
			return Sum{}, err
		}
		_, _ = h.Write(block)
	}
	return Sum(h.Sum128()), nil
}

// Matches reports whether a file's first size bytes have the sum. It also knows
// the plain sums that a history of format 1 has for large files.
func (s Sum) Matches(fd int, size int64) bool {
	if !s.Known() {
		return false
	}
	hash := Hash
	if s.Hi>>32 != blockwiseMark {
		hash = func(fd int, size int64) (Sum, error) { return HashRange(fd, 0, size) }
	}
	got, err := hash(fd, size)
	return err == nil && got == s
}

// MatchesPath is Matches for the file at a path.
func (s Sum) MatchesPath(root *containment.Root, path string, size int64) bool {
	f, err := root.OpenFile(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return s.Matches(int(f.Fd()), size)
}

// ReadFull fills buf from that offset.
func ReadFull(fd int, buf []byte, offset int64) error {
	for len(buf) > 0 {
		n, err := unix.Pread(fd, buf, offset)
		if err != nil {
			return err
		} else if n == 0 {
			return io.ErrUnexpectedEOF
		}
		buf, offset = buf[n:], offset+int64(n)
	}
	return nil
}
