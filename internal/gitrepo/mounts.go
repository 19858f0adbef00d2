package gitrepo

import (
	"path/filepath"
	"slices"
	"sync"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// mounts knows where guardfs is mounted. A forged .git file can name the
// daemon's own mountpoint, and the daemon would then wait for itself.
type mounts struct {
	mu      sync.Mutex
	table   int               // guarded by mu; polls as POLLPRI after a change
	opened  bool              // guarded by mu
	closed  bool              // guarded by mu
	current bool              // guarded by mu
	list    []*mountinfo.Info // guarded by mu
}

// cover reports whether path may lie in a guardfs mount. Another daemon's mount
// that holds the whole workspace is just the disk that the workspace is on.
func (m *mounts) cover(path, workspace string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.refreshLocked() || slices.ContainsFunc(m.list, func(mount *mountinfo.Info) bool {
		return containment.Within(mount.Mountpoint, path) &&
			(mount.Source == workspace || !containment.Within(mount.Mountpoint, workspace))
	})
}

// beneath returns the workspace's own name for a path in one of its mounts.
func (m *mounts) beneath(path, workspace string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !containment.Within(workspace, path) && m.refreshLocked() {
		for _, mount := range m.list {
			if mount.Source == workspace && containment.Within(mount.Mountpoint, path) {
				return filepath.Join(workspace, mount.Root, relative(mount.Mountpoint, path))
			}
		}
	}
	return path
}

func (m *mounts) refreshLocked() bool {
	if m.closed {
		return false
	}
	var err error
	if !m.opened {
		if m.table, err = unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
			return false
		}
		m.opened = true
	}
	changed, err := unix.Poll([]unix.PollFd{{Fd: int32(m.table), Events: unix.POLLPRI}}, 0)
	if err != nil || changed > 0 || !m.current {
		m.list, err = mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { return !containment.IsMount(m.FSType), false })
		m.current = err == nil
	}
	return m.current
}

func (m *mounts) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.opened && !m.closed {
		unix.Close(m.table)
	}
	m.closed = true
}
