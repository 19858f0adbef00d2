package tree

import (
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
)

// The mount's write ends between a recheck's stat and its look at the tree, within
// one tick of the file system's clock.
func TestAWriteThatOvertakesARecheckIsStillTheMountsOwn(t *testing.T) {
	path := t.TempDir()
	file, err := os.Create(path + "/f")
	must(t, err)
	defer file.Close()
	root, err := containment.OpenRoot(path)
	must(t, err)
	defer root.Close()
	tree, err := New(root, path, nil, true, func(filestate.ID) {})
	must(t, err)
	defer tree.Close()
	tree.catchup.Lock() // the tree's own watcher stays out of it
	defer tree.catchup.Unlock()
	dir, err := tree.OpenDir(tree.Root(), unix.O_PATH)
	must(t, err)
	defer dir.Close()
	var st unix.Stat_t
	n, err := dir.Lookup("f", &st)
	must(t, err)
	// Since Linux 6.13, a stat makes the clock tick. sameTick stands in for an older one.
	writeLocked := func(sameTick bool) {
		before := st.Ctim
		_, err := file.WriteString("x")
		if err != nil || unix.Fstat(int(file.Fd()), &st) != nil {
			t.Errorf("cannot write: %v", err)
		}
		if sameTick {
			st.Ctim = before
		}
		n.kernelAttrs = filestate.StampOf(&st)
		tree.ownStampLocked(n)
	}

	for round := range 20 {
		c, done := &Change{Name: Name{tree.Root(), "f"}, Ops: Written}, make(chan struct{})
		tree.mu.Lock()
		writeLocked(false)
		go func() {
			defer close(done)
			dir.recheck(c, false)
		}()
		time.Sleep(time.Millisecond)
		writeLocked(true)
		tree.mu.Unlock()
		if <-done; c.Ops != 0 {
			t.Fatalf("in round %d, the write passed for one made outside", round)
		}
	}
}
