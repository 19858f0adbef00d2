package draft

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/containment/sandbox"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
)

// Draft is one copy-on-write view of a real directory.
type Draft struct {
	Name    Name
	Started time.Time

	overlay     overlay
	view, upper *containment.Root
	real        *containment.Root
	volumes     *volumes // nil unless the real directory may hold subvolumes

	mu        sync.Mutex
	bases     map[string]*base     // guarded by mu
	spare     int64                // guarded by mu; how much more of the bases' content may be kept
	pins      map[filestate.ID]pin // guarded by mu
	origins   map[uint64]uint64    // guarded by mu; the device of each pinned copy, by its number in upper
	refreshed time.Time            // guarded by mu
}

// Open starts a draft of the real directory, which is at path. It copies
// nothing. Limit bounds the memory that its changes take, in bytes.
func Open(name Name, root *containment.Root, path string, limit int64) (*Draft, error) {
	lower, err := root.Open(".", unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer unix.Close(lower)
	d := &Draft{Name: name, Started: time.Now(), real: root, bases: map[string]*base{}, spare: keptInAll,
		pins: map[filestate.ID]pin{}, origins: map[uint64]uint64{}}
	if d.overlay, err = mountOverlay(path, lower, sandbox.MemoryLimit(limit)); err != nil {
		return nil, fmt.Errorf("no draft can be made of %s: %w. Drafts need overlayfs and tmpfs, from Linux 6.6, "+
			"and root or user namespaces. Use a copy such as a git worktree instead", api.Path(path), err)
	}
	d.view, d.upper = containment.RootAt(d.overlay[viewFD]), containment.RootAt(d.overlay[upperFD])
	d.volumes = volumesBelow(lower, d.overlay[viewFD])
	top, err := look(d.upper, ".")
	if err != nil {
		d.Close()
		return nil, err
	}
	d.bases["."] = &base{side: top}
	return d, nil
}

// Root opens the draft's top directory, for a workspace to own.
func (d *Draft) Root() (*containment.Root, error) {
	fd, err := d.view.Open(".", unix.O_PATH|unix.O_DIRECTORY)
	return containment.RootAt(fd), err
}

// Close drops the draft. Its memory is free once each Root is closed too.
func (d *Draft) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id := range d.pins {
		d.unpinLocked(id)
	}
	d.view.Close()
	d.upper.Close()
	unix.Close(d.overlay[viewTap])
	unix.Close(d.overlay[memoryTap])
}

// Usage returns the bytes that the draft's changes take, and may take.
func (d *Draft) Usage() (used, limit int64) {
	var st unix.Statfs_t
	_ = unix.Fstatfs(d.overlay[upperFD], &st) // a tmpfs always answers
	return int64(st.Blocks-st.Bfree) * st.Bsize, int64(st.Blocks) * st.Bsize
}

// Grow raises the limit. A lower one changes nothing.
func (d *Draft) Grow(limit int64) error {
	_, now := d.Usage()
	if limit <= now || sandbox.MemoryLimit(limit) <= now {
		return nil
	}
	tap := d.overlay[memoryTap]
	return errors.Join(configure(tap, sized(sandbox.MemoryLimit(limit))), unix.FsconfigReconfigure(tap))
}

// Explain returns what an errno means in a draft, or "" if nothing special.
func (d *Draft) Explain(err error) string {
	switch errno, _ := errors.AsType[unix.Errno](err); errno {
	case unix.ENOSPC:
		_, limit := d.Usage()
		return fmt.Sprintf("the draft %s is full: it holds up to %d MiB and %d files in memory. Remove files from it, or raise draft.max_mib and run again.",
			d.Name, limit>>20, limit/bytesPerFile)
	case unix.EOVERFLOW:
		return fmt.Sprintf("the draft %s can change only what has your own user and primary group, in directories that have them too. "+
			"Change the owner outside (chown), or work without a draft.", d.Name)
	}
	return ""
}
