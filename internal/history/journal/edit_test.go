package journal

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"testing"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
)

// Random writes and truncations of a file with holes. The patches must give back
// what it was, and the written bytes, where they are known, what it became.
func TestAnEditIsKnownBackwardsAndForwards(t *testing.T) {
	dir := t.TempDir()
	s, root := open(t, t.TempDir()), must(containment.OpenRoot(dir))
	defer root.Close()
	deltas := 0
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := must(os.Create(dir + "/f"))
		fd := int(f.Fd())
		noise := func() []byte { return bytes.Repeat([]byte{byte(1 + random.IntN(255))}, 1+random.IntN(9000)) }
		for range 3 {
			must(f.WriteAt(noise(), random.Int64N(3<<20)))
		}
		before := must(os.ReadFile(f.Name()))
		r := &Record{Op: Write, Session: "s", Path: "f", Before: State{State: must(filestate.Describe(fd)), Kept: Patched}}
		must(0, s.Append(r))
		e, offset := Editing(r, true), random.Int64N(4<<20)
		for range 1 + random.IntN(4) {
			if random.IntN(3) == 0 {
				offset = random.Int64N(4 << 20)
			}
			if data := noise(); random.IntN(4) > 0 {
				must(0, s.Save(e, offset, offset+int64(len(data)), fd))
				must(f.WriteAt(data, offset))
				e.Changed(must(filestate.Describe(fd)), offset, data)
				offset += random.Int64N(int64(len(data)) + 1)
			} else {
				must(0, s.Save(e, offset, 1<<62, fd))
				must(0, f.Truncate(offset))
				e.Changed(must(filestate.Describe(fd)), offset, nil)
			}
		}
		s.Finish(e)
		f.Close()

		b := must(s.Read())
		old := must(b.Extracted(r, Live{root, "f"}))
		if !bytes.Equal(must(io.ReadAll(io.NewSectionReader(old, 0, 1<<30))), before) {
			t.Fatalf("seed %d: the patches give another content", seed)
		}
		old.Close()
		b.Close()
		if at, data, _ := e.Written(); len(data) > 0 {
			after := append(before, make([]byte, 5<<20)...)[:e.Left.Size]
			if copy(after[at:], data); !bytes.Equal(after, must(os.ReadFile(dir+"/f"))) {
				t.Fatalf("seed %d: the written bytes give another content", seed)
			}
			deltas++
		}
	}
	if deltas < 50 {
		t.Errorf("only %d edits were known forwards", deltas)
	}
}
