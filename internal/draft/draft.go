package draft

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/containment/sandbox"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/subtree"
	"guardfs/internal/gitrepo"
	"guardfs/internal/rules/classify"
)

// Draft is one copy-on-write view of a real directory.
type Draft struct {
	Name    Name
	Started time.Time

	dir     string // the real directory's path
	storage string // "" in memory
	temp    string // where its temporary directories go
	lock    *os.File
	files   *os.Root // the storage

	overlay           overlay
	view, upper, base *containment.Root
	real              *containment.Root
	volumes           *volumes // nil unless the real directory may hold subvolumes
	// baseRepos and sources judge by what git ignored and tracked in the base.
	baseRepos  *gitrepo.Repos
	sources    *classify.Classifier
	sourceDirs sync.Map // of isSourceDir's answers
	// overhead is the memory that the base takes.
	overhead struct{ bytes, files int64 }
	changes  atomic.Uint64

	saving sync.Mutex // held to replace the record
	record atomic.Pointer[record]

	mu        sync.Mutex
	bases     map[string]*base     // guarded by mu
	log       *os.File             // guarded by mu; of the bases
	spare     int64                // guarded by mu; how much more of the bases' content may be kept
	pins      map[filestate.ID]pin // guarded by mu
	origins   map[uint64]uint64    // guarded by mu; the device of each pinned copy, by its number in upper
	refreshed time.Time            // guarded by mu
}

// Dir returns the real directory's path.
func (d *Draft) Dir() string { return d.dir }

// Real returns the directory that the draft is of.
func (d *Draft) Real() *containment.Root { return d.real }

// View returns what the draft shows.
func (d *Draft) View() *containment.Root { return d.view }

// Upper returns what it has changed, to be read.
func (d *Draft) Upper() *containment.Root { return d.upper }

// Base returns what it started from, to be read.
func (d *Draft) Base() *containment.Root { return d.base }

// BaseDir returns the path of that, or "" in memory.
func (d *Draft) BaseDir() string {
	if d.InMemory() {
		return ""
	}
	return d.storage + "/" + baseDir
}

// InMemory reports whether the draft ends with this process.
func (d *Draft) InMemory() bool { return d.storage == "" }

// StateDir returns a directory for state that goes with the draft. Only this process can use the path.
func (d *Draft) StateDir() string { return containment.ProcPath(d.overlay[storageFD]) }

// Temp makes a directory that other programs can reach. The caller removes it.
func (d *Draft) Temp() (string, error) {
	if err := os.MkdirAll(d.temp, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(d.temp, "merge")
}

// Generation grows with each change that a session makes.
func (d *Draft) Generation() uint64 { return d.changes.Load() }

// Root opens the draft's top directory, for a workspace to own.
func (d *Draft) Root() (*containment.Root, error) {
	fd, err := d.view.Open(".", unix.O_PATH|unix.O_DIRECTORY)
	return containment.RootAt(fd), err
}

// Close lets the draft go. In memory it is gone once each Root is closed too.
func (d *Draft) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id := range d.pins {
		d.unpinLocked(id)
	}
	if d.baseRepos != nil {
		d.baseRepos.Close()
	}
	for _, root := range []*containment.Root{d.upper, d.base} {
		if root != nil {
			root.Close()
		}
	}
	if d.files != nil {
		d.files.Close()
	}
	d.log.Close()
	for i := 0; i < len(d.overlay) && d.view != nil; i++ {
		unix.Close(d.overlay[i])
	}
	d.lock.Close()
}

// Describe returns the draft as it is listed.
func (d *Draft) Describe() api.Draft {
	one := api.Draft{Name: string(d.Name), Started: d.Started, Bytes: d.record.Load().Bytes, InMemory: d.InMemory()}
	if one.InMemory {
		used, limit := d.memory()
		one.Bytes, one.Limit = max(used.bytes-d.overhead.bytes, 0), limit-d.overhead.bytes
	}
	return one
}

func (d *Draft) memory() (used struct{ bytes, files int64 }, limit int64) {
	var st unix.Statfs_t
	_ = unix.Fstatfs(d.overlay[storageFD], &st) // a tmpfs always answers
	used.bytes, used.files = int64(st.Blocks-st.Bfree)*st.Bsize, int64(st.Files-st.Ffree)
	return used, int64(st.Blocks) * st.Bsize
}

// Settle has the base on the disk, and notes what the changes take there.
func (d *Draft) Settle() error {
	if d.InMemory() {
		return nil
	} else if d.record.Load().Unsynced != "" {
		if err := unix.Syncfs(int(d.lock.Fd())); err != nil {
			return err
		}
	}
	bytes := d.measure()
	if r := d.record.Load(); r.Unsynced == "" && r.Bytes == bytes {
		return nil
	}
	return d.amend(func(r *record) { r.Unsynced, r.Bytes = "", bytes })
}

// Measure notes what the changes take on the disk.
func (d *Draft) Measure() error {
	if d.InMemory() {
		return nil
	} else if bytes := d.measure(); bytes != d.record.Load().Bytes {
		return d.amend(func(r *record) { r.Bytes = bytes })
	}
	return nil
}

func (d *Draft) measure() int64 {
	bytes, _ := subtree.Size(context.Background(), d.storage+"/"+upperDir) // what cannot be read is not counted
	return bytes
}

// Grow raises the limit of a draft in memory. A lower one changes nothing.
func (d *Draft) Grow(limit int64) error {
	if !d.InMemory() || sandbox.MemoryLimit(limit) <= d.Describe().Limit {
		return nil
	}
	return d.resize(limit)
}

func (d *Draft) resize(limit int64) error {
	limit = sandbox.MemoryLimit(limit)
	tap := d.overlay[memoryTap]
	return errors.Join(configure(tap, sized(limit+d.overhead.bytes, limit/bytesPerFile+d.overhead.files)), unix.FsconfigReconfigure(tap))
}

// isFull tells a full disk from a file that has no room for another attribute.
func (d *Draft) isFull() bool {
	const little = 64 << 20
	var st unix.Statfs_t
	return unix.Fstatfs(d.overlay[storageFD], &st) == nil && (int64(st.Bavail)*st.Bsize < little || st.Files > 0 && st.Ffree == 0)
}

// Explain returns what an errno means in a draft, or "" if nothing special.
func (d *Draft) Explain(err error) string {
	switch errno, _ := errors.AsType[unix.Errno](err); {
	case errno == unix.ENOSPC && d.InMemory():
		limit := d.Describe().Limit
		return fmt.Sprintf("the draft %s is full: it holds up to %d MiB and %d files in memory. Remove files from it, or raise draft.max_mib and run again.",
			d.Name, limit>>20, limit/bytesPerFile)
	case errno == unix.ENOSPC && d.isFull():
		return fmt.Sprintf("the disk that holds the draft %s is full. Make room for %s, as with guardfs prune.", d.Name, api.Path(d.storage))
	case errno == unix.EOVERFLOW:
		return fmt.Sprintf("the draft %s can change only what has your own user and primary group, in directories that have them too. "+
			"Change the owner outside (chown), or work without a draft.", d.Name)
	}
	return ""
}
