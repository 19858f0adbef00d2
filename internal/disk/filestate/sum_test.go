package filestate

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/zeebo/xxh3"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// sparse returns a file of that size, with text at one offset and holes elsewhere.
func sparse(t *testing.T, size, offset int64, text string) *os.File {
	f := must(os.Create(filepath.Join(t.TempDir(), "f")))
	t.Cleanup(func() { f.Close() })
	must(0, f.Truncate(size))
	must(f.WriteAt([]byte(text), offset))
	return f
}

func TestASumDependsOnTheBytesAndNotOnTheHoles(t *testing.T) {
	const size = HashLimit + 100_001
	sum := func(f *os.File, size int64) Sum { return must(Hash(int(f.Fd()), size)) }
	holed, dense := sparse(t, size, 70_000, "x"), sparse(t, 0, 0, "")
	content := must(os.ReadFile(holed.Name()))
	must(dense.Write(content))
	want := sum(holed, size)
	if sum(dense, size) != want {
		t.Error("written zeros give another sum than holes")
	}
	for name, other := range map[string]Sum{
		"moved by a block": sum(sparse(t, size, 70_000+blockSize, "x"), size),
		"longer":           sum(sparse(t, size+1, 70_000, "x"), size+1),
		"other text":       sum(sparse(t, size, 70_000, "y"), size),
	} {
		if other == want {
			t.Errorf("%s: the sum is the same", name)
		}
	}
	if fd := int(holed.Fd()); !want.Matches(fd, size) || !Sum(xxh3.Hash128(content)).Matches(fd, size) {
		t.Error("a file does not match its own sums")
	}
	if want.Matches(int(sparse(t, size-1, 70_000, "x").Fd()), size) {
		t.Error("a shorter file matches")
	}
}

func TestATerabyteOfHolesIsCopiedAndHashedAsHoles(t *testing.T) {
	const size = 1 << 40
	from, to := sparse(t, size, size/2, "middle"), sparse(t, 0, 0, "")
	must(0, Copy(int(to.Fd()), int(from.Fd()), size))
	if copied := must(Describe(int(to.Fd()))); copied.Size != size || copied.Allocated() > 1<<20 {
		t.Fatalf("the copy is %+v", copied)
	}
	if !must(Hash(int(from.Fd()), size)).Matches(int(to.Fd()), size) {
		t.Error("the copy differs")
	}
}
