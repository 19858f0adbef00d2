package journal

import (
	"github.com/zeebo/xxh3"

	"guardfs/internal/disk/filestate"
)

// Unplaced is the offset of a change that is neither a write nor a truncation.
const Unplaced = -1

// written is what an edit knows of the bytes that it wrote.
type written struct {
	// While inRun, all its changes come to run at runAt, and the length. Placed is
	// set once runAt is known.
	buffers, inRun, placed bool
	run                    []byte
	runAt                  int64
	// While appends, it has only added to the end, and tail has hashed that.
	appends bool
	tail    *xxh3.Hasher
}

// Changed notes a change that left the file in that state: data was written at
// offset or, without data, the file was truncated there.
func (e *Edit) Changed(now filestate.State, offset int64, data []byte) {
	end := offset + int64(len(data))
	if e.appends = e.appends && len(data) > 0 && offset == e.Left.Size && end == now.Size; e.appends {
		if e.tail == nil {
			e.tail = xxh3.New()
		}
		_, _ = e.tail.Write(data)
	}
	if len(data) == 0 {
		e.patched = min(e.patched, now.Size) // what was cut off has been saved
	}
	if e.Left = now; !e.placed {
		e.runAt, e.placed = offset, true
	}
	from, to := offset-e.runAt, end-e.runAt
	switch e.inRun = e.inRun && offset != Unplaced && from >= 0 && from <= int64(len(e.run)) && to <= InlineLimit; {
	case !e.inRun:
		e.run = nil
	case len(data) == 0:
		e.run = e.run[:from]
	default:
		e.run = append(e.run, data[copy(e.run[from:], data):]...)
	}
}

// Buffers reports whether the edit was asked to remember what it writes.
func (e *Edit) Buffers() bool { return e.buffers }

// Written returns the bytes that make the file's content of what it was, if they
// are known, and whether they are all of it.
func (e *Edit) Written() (offset int64, data []byte, all bool) {
	return e.runAt, e.run, e.inRun && e.runAt == 0 && int64(len(e.run)) == e.Left.Size
}

// appended returns the size and the sum of what the edit added, if it did nothing else.
func (e *Edit) appended() (tail filestate.State) {
	if e.appends && e.tail != nil {
		tail.Size, tail.Sum = e.Left.Size-e.Found.Size, filestate.Sum(e.tail.Sum128())
	}
	return tail
}
