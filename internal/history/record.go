package history

import (
	"encoding/binary"
	"fmt"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"
)

// ID is a record's time in Unix nanoseconds. No two records share one.
type ID int64

// Sum identifies content. The zero Sum is unknown.
type Sum xxh3.Uint128

func (s Sum) known() bool  { return s != Sum{} }
func (s Sum) name() string { return fmt.Sprintf("%016x%016x", s.Hi, s.Lo) }
func (id ID) name() string { return fmt.Sprintf("%016x", int64(id)) }

// Op says what a record reports. The numbers are part of the format.
type Op uint8

// The operations.
const (
	Create   Op = iota + 1 // After is now at Path
	Write                  // the file at Path, which was Before, is being changed in place
	Remove                 // Before is about to leave Path
	Replace                // the same, because a rename lands on it
	Alter                  // the mode, owner or time went from Before to After
	Rename                 // Before is about to move from Path to To
	Exchange               // Before, at Path, is about to swap with After, at To
	Patch                  // the Write Ref is about to overwrite Before, at Offset
	Closed                 // the Create or Write Ref left After, with Offset patches
	Done                   // the Rename, Exchange or Undo Ref is complete
	Cancel                 // Ref did not happen
	Hashed                 // held/Ref has the sum in After
	Refuse                 // a change of Path was refused, for the reason in To
	Undo                   // Session begins to take back the session in To
)

// Opened in a Create's Offset says that a Closed record is to follow.
const Opened = 1

// Keeping says how a file's content can be had again.
type Keeping uint8

// The ways.
const (
	NotKept Keeping = iota
	Whole           // by Sum or Held
	Patched         // from the file's later content and the patches since
)

// State is what is at a path. With a zero Mode, nothing is.
type State struct {
	Mode, UID, GID, Links uint32
	Ino                   uint64
	Size, Mtime           int64
	Target                string // of a symlink
	Kept                  Keeping
	Sum                   Sum
	Held                  ID
}

// StateOf describes the file behind fd, which st is a stat of.
func StateOf(fd int, st *unix.Stat_t) State {
	s := State{Mode: st.Mode, UID: st.Uid, GID: st.Gid, Links: uint32(st.Nlink), Ino: st.Ino, Size: st.Size, Mtime: st.Mtim.Nano()}
	if s.kind() == unix.S_IFLNK {
		buf := make([]byte, unix.PathMax)
		n, _ := unix.Readlinkat(fd, "", buf)
		s.Target = string(buf[:max(n, 0)])
	}
	return s
}

func (s State) exists() bool { return s.Mode != 0 }
func (s State) kind() uint32 { return s.Mode & unix.S_IFMT }
func (s State) isDir() bool  { return s.kind() == unix.S_IFDIR }
func (s State) isFile() bool { return s.kind() == unix.S_IFREG }

// sameStamp reports whether both are one inode, with no write between them.
func (s State) sameStamp(o State) bool {
	return s.Ino == o.Ino && s.Size == o.Size && s.Mtime == o.Mtime
}

// Record is one entry of the journal.
type Record struct {
	ID               ID
	Op               Op
	Session, Program string
	Path, To         string
	Ref              ID
	Offset           int64
	Before, After    State
}

func (r *Record) changes() bool { return r.Op >= Create && r.Op <= Exchange }
func (r *Record) moves() bool   { return r.Op == Rename || r.Op == Exchange }

// destroys reports whether r takes away what was at its path.
func (r *Record) destroys() bool { return r.Op == Write || r.Op == Remove || r.Op == Replace }

// meetsFile reports whether r is a change to an existing regular file.
func (r *Record) meetsFile() bool { return r.changes() && r.Before.isFile() }

// A frame is the magic, the lengths of the body and of the data, a checksum,
// the body, and the data. The data is the content that has the sum Before.Sum.
const (
	magic      = "\xf7GH1"
	headerSize = 20
)

// checksum depends on where the frame is, so that a journal which is itself kept
// as content never passes for records.
func checksum(frame []byte, salt uint64, offset int64) uint64 {
	return xxh3.HashSeed(frame[headerSize:], salt+uint64(offset)+binary.LittleEndian.Uint64(frame[4:])<<1)
}

func appendFrame(buf []byte, r *Record, data []byte, salt uint64, offset int64) []byte {
	start := len(buf)
	buf = append(append(buf, magic...), make([]byte, headerSize-len(magic))...)
	buf = appendNumbers(buf, uint64(r.ID), uint64(r.Op), uint64(r.Ref), uint64(r.Offset))
	for _, text := range [...]string{r.Session, r.Program, r.Path, r.To} {
		buf = appendText(buf, text)
	}
	for _, s := range [...]*State{&r.Before, &r.After} {
		buf = appendNumbers(buf, uint64(s.Mode), uint64(s.UID), uint64(s.GID), uint64(s.Links), s.Ino,
			uint64(s.Size), uint64(s.Mtime), uint64(s.Kept), s.Sum.Hi, s.Sum.Lo, uint64(s.Held))
		buf = appendText(buf, s.Target)
	}
	frame := buf[start:]
	binary.LittleEndian.PutUint32(frame[4:], uint32(len(frame)-headerSize))
	binary.LittleEndian.PutUint32(frame[8:], uint32(len(data)))
	binary.LittleEndian.PutUint64(frame[12:], checksum(frame, salt, offset))
	return append(buf, data...)
}

func appendNumbers(buf []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		buf = binary.AppendUvarint(buf, n)
	}
	return buf
}

func appendText(buf []byte, text string) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(text))), text...)
}

// body decodes a record. Past its end it gives zeros.
type body []byte

func (b *body) number() uint64 {
	n, size := binary.Uvarint(*b)
	*b = (*b)[max(size, 0):]
	return n
}

func (b *body) text() string {
	size := b.number()
	text := string((*b)[:min(size, uint64(len(*b)))])
	*b = (*b)[len(text):]
	return text
}

func (b *body) state() State {
	return State{
		Mode: uint32(b.number()), UID: uint32(b.number()), GID: uint32(b.number()), Links: uint32(b.number()), Ino: b.number(),
		Size: int64(b.number()), Mtime: int64(b.number()), Kept: Keeping(b.number()),
		Sum: Sum{Hi: b.number(), Lo: b.number()}, Held: ID(b.number()), Target: b.text(),
	}
}

func (b body) record() *Record {
	return &Record{
		ID: ID(b.number()), Op: Op(b.number()), Ref: ID(b.number()), Offset: int64(b.number()),
		Session: b.text(), Program: b.text(), Path: b.text(), To: b.text(), Before: b.state(), After: b.state(),
	}
}
