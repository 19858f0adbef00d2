package sandbox

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"guardfs/containment/filterfs"
)

// filtered is a directory in which only some names can change.
type filtered struct {
	place
	rules filterfs.Rules
}

// entries returns those of the directory's entries that keep selects.
func (f filtered) entries(keep func(os.DirEntry) bool) (places []place) {
	entries, _ := os.ReadDir(f.path) // what cannot be listed is left to the rules
	for _, entry := range entries {
		if keep(entry) {
			places = append(places, place{path: filepath.Join(f.path, entry.Name()), exists: true, dir: entry.IsDir()})
		}
	}
	return places
}

// sealedDirs need no filter: a read-only bind does the same, and is faster.
func (f filtered) sealedDirs() []place {
	return f.entries(func(e os.DirEntry) bool { return e.IsDir() && f.rules.Seals(e.Name()) })
}

// writableFiles are all that Landlock can grant, to be written in place.
func (f filtered) writableFiles() []place {
	return f.entries(func(e os.DirEntry) bool { return e.Type().IsRegular() && f.rules.AllowsFile(e.Name()) })
}

// openFilterDevices opens FUSE once for each filter, by its target, while the
// device is still in reach.
func openFilterDevices(steps []step) (map[string]int, error) {
	opened := map[string]int{}
	for _, s := range steps {
		if s.Op != opFilter {
			continue
		}
		fd, err := unix.Open(filterfs.Device, unix.O_RDWR|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, fmt.Errorf("cannot open %s to serve %s (%w): run `guardfs doctor`", filterfs.Device, quote(s.Target), err)
		}
		opened[s.Target] = fd
	}
	return opened, nil
}

// mountFilter has the helper serve the step's source from now on.
func mountFilter(s step, source, device int) error {
	dir, err := unix.FcntlInt(uintptr(source), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return filterfs.Mount(device, dir, s.Target, s.Rules, func(name string, ban filterfs.Ban) {
		fmt.Fprintf(os.Stderr, "guardfs: cannot write %s: %s\n", quote(filepath.Join(s.Target, name)), ban.Reason)
	})
}
