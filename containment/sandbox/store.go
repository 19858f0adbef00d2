package sandbox

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// store is one tmpfs for all that ends with the run, so that one limit
// bounds it. It lies under the sandbox's /dev, where no path leads to it.
type store struct {
	fd      int
	entries int
	kept    map[string]keptOverlay // by target
	tidying sync.WaitGroup
}

// openStore returns nil for a plan with no limit, which keeps nothing there.
func openStore(limit int64) (*store, error) {
	if limit == 0 {
		return nil, nil
	}
	s := &store{}
	err := unix.Mount(ownSource, "/dev", "tmpfs", tmpfsFlags, fmt.Sprintf("mode=700,size=%d", limit))
	if err == nil {
		s.fd, err = openPath("/dev")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot mount a tmpfs for the caches: %w", err)
	}
	return s, nil
}

// MemoryLimit is the lesser of what was asked for and half of the memory.
func MemoryLimit(asked int64) int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only on a bad pointer
	half := int64(info.Totalram) * int64(info.Unit) / 2
	if asked == 0 {
		return half
	}
	return min(asked, half)
}

func (s *store) newName() string {
	s.entries++
	return strconv.Itoa(s.entries)
}

func (s *store) newDir() (int, error) {
	name := s.newName()
	if err := unix.Mkdirat(s.fd, name, 0o700); err != nil {
		return -1, err
	}
	return unix.Openat(s.fd, name, unix.O_PATH|unix.O_CLOEXEC, 0)
}

func (s *store) newFile(content []byte) (int, error) {
	name := s.newName()
	if err := os.WriteFile(containment.ProcPath(s.fd)+"/"+name, content, 0o600); err != nil {
		return -1, err
	}
	return unix.Openat(s.fd, name, unix.O_PATH|unix.O_CLOEXEC, 0)
}

// source returns a detached mount of a copy's content, a symlink or a new directory.
func (s *store) source(st step) (fd int, err error) {
	switch st.Op {
	case opCopy:
		fd, err = s.newFile(st.Content)
	case opLink:
		fd, err = s.newLink(string(st.Content))
	default:
		fd, err = s.newDir()
	}
	if err != nil {
		return -1, err
	}
	defer unix.Close(fd)
	return cloneTree(fd, attributes[st.Op])
}

// newOverlay returns a detached overlay. Its layers are named through descriptors,
// since a path could hold a comma or a colon.
func newOverlay(lower int, upper, work string, options ...string) (int, error) {
	config, err := unix.Fsopen("overlay", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(config)
	for _, option := range append(options, "source="+ownSource, "userxattr", "lowerdir="+containment.ProcPath(lower), "upperdir="+upper, "workdir="+work) {
		if key, value, ok := strings.Cut(option, "="); ok {
			err = unix.FsconfigSetString(config, key, value)
		} else {
			err = unix.FsconfigSetFlag(config, key)
		}
		if err != nil {
			return -1, err
		}
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return -1, err
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
}

func (s *store) mountInMemory(target string, lower int) error {
	var layers [2]string
	for i := range layers {
		fd, err := s.newDir()
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		layers[i] = containment.ProcPath(fd)
	}
	// Some file systems cannot be a layer. The cache then stays read-only.
	tree, err := newOverlay(lower, layers[0], layers[1])
	if err != nil {
		fmt.Fprintf(os.Stderr, "guardfs: the cache %s is read-only, since it takes no overlay (%v): pass it with --writable, or take it out of sandbox.caches\n", quote(target), err)
		return nil
	}
	defer unix.Close(tree)
	return mountTree(tree, target)
}

// finish waits until the kept caches are ready for the next run.
func (s *store) finish() {
	if s != nil {
		s.tidying.Wait()
	}
}

// explainFull names the likely cause of a failed command's ENOSPC.
func (s *store) explainFull(stderr io.Writer) {
	var st unix.Statfs_t
	if s != nil && unix.Fstatfs(s.fd, &st) == nil && st.Bavail < st.Blocks/10 {
		fmt.Fprintf(stderr, "guardfs: the run's private caches have filled their %d MiB of memory: raise sandbox.cache_mib, or pass the cache with --writable\n",
			st.Blocks*uint64(st.Bsize)>>20)
	}
}
