package journal

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"guardfs/internal/disk/filestate"

	"github.com/zeebo/xxh3"
)

// ID is a record's time in Unix nanoseconds. No two records share one.
type ID int64

// Latest is later than any record.
const Latest ID = math.MaxInt64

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
	Patch                  // Before is what Ref has at Offset; NotKept stands for a hole
	Closed                 // the Create or Write Ref left After, with Offset patches. If it only appended, Before has the size and sum of what.
	Done                   // the Rename, Exchange or Undo Ref is complete
	Cancel                 // Ref did not happen
	Hashed                 // held/Ref has the sum in After
	Refuse                 // a change of Path was refused, for the reason in To
	Undo                   // Session begins to take back the session in To
	Snapshot               // Session left Before at Path. With no Session, it was saved outside as a session replaced it.
	Missing                // Offset of Session's changes are not in the journal any more; To says which, and why
	SetAside               // Session's git took away others' work that the record Offset has, and did not put it back. To says whose, and After.Target is HEAD then.
	Branch                 // Session is about to move refs and the index of the repository at Path. To says how, and After.Target has the move as JSON.
)

// OwnProgram is the Program of what an undo, a restore or a draft changes.
const OwnProgram = "guardfs"

// Flags in a record's Offset.
const (
	// Opened, in a Create, says that a Closed record is to follow.
	Opened = 1
	// Foreign, in a Remove or a Replace, says that Before was not the session's own work.
	Foreign = 1
	// Committed, there too, says that git had found Before to be committed.
	Committed = 2
)

// Keeping says how a file's content can be had again.
type Keeping uint8

// The ways.
const (
	NotKept Keeping = iota
	Whole           // by filestate.Sum or Held
	Patched         // from the file's later content and the patches since, or from the record Offset
	Delta           // from the content of the record Offset, and this one's patches
)

// State is what is at a path, and how its content is kept. A record has no Ctime.
type State struct {
	filestate.State
	Kept Keeping
	Held ID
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
	// Built says that what the change leaves is build output.
	Built bool
}

// Changes reports whether r is a session's change to the workspace.
func (r *Record) Changes() bool { return r.Op >= Create && r.Op <= Exchange }

// Moves reports whether r has a second path.
func (r *Record) Moves() bool { return r.Op == Rename || r.Op == Exchange }

// Destroys reports whether r takes away what was at its path.
func (r *Record) Destroys() bool { return r.Op == Write || r.Op == Remove || r.Op == Replace }

// HasStem reports whether r's session is that name with a tag.
func (r *Record) HasStem(name string) bool { return strings.HasPrefix(r.Session, name+"@") }

// meetsFile reports whether r describes an existing regular file.
func (r *Record) meetsFile() bool { return (r.Changes() || r.Op == Snapshot) && r.Before.IsFile() }

// A frame is the magic, the lengths of the body and of the data, a checksum,
// the body, and the data. The data is the content that has the sum Before.Sum.
// A body of format 1 lacks the last five numbers.
const (
	magic      = "\xf7GH1"
	headerSize = 20
)

// checksum depends on where the frame is, so that a journal which is itself kept
// as content never passes for records.
func checksum(frame []byte, salt uint64, offset int64) uint64 {
	return xxh3.HashSeed(frame[headerSize:], salt+uint64(offset)+binary.LittleEndian.Uint64(frame[4:])<<1)
}

// homeDevice stands in a frame for the workspace's own device, whose number may be
// another after a reboot. No real device has it.
const homeDevice = 1

// device swaps a device's number and the one that it has in a frame.
func device(dev, home uint64) uint64 {
	switch dev {
	case 0:
	case home:
		return homeDevice
	case homeDevice:
		return home
	}
	return dev
}

func appendFrame(buf []byte, r *Record, data []byte, salt uint64, offset int64, home uint64) []byte {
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
	buf = appendNumbers(buf, device(r.Before.Dev, home), uint64(r.Before.Holes), device(r.After.Dev, home), uint64(r.After.Holes))
	if r.Built {
		buf = appendNumbers(buf, 1)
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

func (b *body) state() (s State) {
	s.Mode, s.UID, s.GID, s.Links, s.Ino = uint32(b.number()), uint32(b.number()), uint32(b.number()), uint32(b.number()), b.number()
	s.Size, s.Mtime, s.Kept = int64(b.number()), int64(b.number()), Keeping(b.number())
	s.Sum, s.Held, s.Target = filestate.Sum{Hi: b.number(), Lo: b.number()}, ID(b.number()), b.text()
	return s
}

func (b body) record(home uint64) *Record {
	r := &Record{
		ID: ID(b.number()), Op: Op(b.number()), Ref: ID(b.number()), Offset: int64(b.number()),
		Session: b.text(), Program: b.text(), Path: b.text(), To: b.text(), Before: b.state(), After: b.state(),
	}
	r.Before.Dev, r.Before.Holes, r.After.Dev, r.After.Holes = device(b.number(), home), int64(b.number()), device(b.number(), home), int64(b.number())
	r.Built = b.number() != 0
	return r
}
