package daemon

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
)

// mounts lists this namespace's mounts, oldest first, without touching any.
func mounts() []*mountinfo.Info {
	all, _ := mountinfo.GetMounts(nil)
	return all
}

func guardfsMounts() []*mountinfo.Info {
	return slices.DeleteFunc(mounts(), func(m *mountinfo.Info) bool { return !containment.IsMount(m.FSType) })
}

func device(m *mountinfo.Info) uint64 { return unix.Mkdev(uint32(m.Major), uint32(m.Minor)) }

// mountOver returns the innermost guardfs mount at or above path, or nil.
func mountOver(path string) (found *mountinfo.Info) {
	for _, m := range guardfsMounts() {
		if containment.Within(m.Mountpoint, path) && (found == nil || len(m.Mountpoint) >= len(found.Mountpoint)) {
			found = m
		}
	}
	return found
}

// severed reports whether err comes from a mount whose daemon has gone.
func severed(err error) bool {
	return errors.Is(err, unix.ENOTCONN) || errors.Is(err, unix.ECONNABORTED)
}

// dead asks with statfs: stat would be answered from the kernel's cache.
func dead(mountpoint string) bool {
	_, err := onFUSE(mountpoint)
	return severed(err)
}

func onFUSE(path string) (bool, error) {
	var st unix.Statfs_t
	for {
		if err := unix.Statfs(path, &st); err != unix.EINTR {
			return st.Type == unix.FUSE_SUPER_MAGIC, err
		}
	}
}

// Mountpoints lists the workspace's mounts that this user may remove, newest first.
func (a Address) Mountpoints() (mountpoints []string) {
	owner := "user_id=" + strconv.Itoa(os.Geteuid())
	for _, m := range slices.Backward(guardfsMounts()) {
		if m.Source == a.Workspace && containment.DraftOf(m.FSType) == string(a.Draft) && (os.Geteuid() == 0 || slices.Contains(strings.Split(m.VFSOptions, ","), owner)) {
			mountpoints = append(mountpoints, m.Mountpoint)
		}
	}
	return mountpoints
}

// checkLayer reports why the workspace cannot be the lower layer of a draft.
func (a Address) checkLayer() error {
	for _, m := range mounts() {
		switch inPlace := m.Mountpoint == a.Workspace; {
		case inPlace && containment.IsMount(m.FSType):
			return api.Errorf(gate.IOError, "%s is mounted in place, which hides it from a draft. First run: guardfs unmount %[1]s", api.Path(a.Workspace))
		case !inPlace && containment.Within(a.Workspace, m.Mountpoint):
			return api.Errorf(gate.IOError, "%s is another file system, which a draft would show as empty. Unmount it, or work without a draft.", api.Path(m.Mountpoint))
		}
	}
	return nil
}

// Reach returns a path at which this process sees the daemon's mount. To bind
// anything else over the workspace would leave a command unguarded.
func Reach(daemon api.Daemon) (string, error) {
	// Inside a run, the mount is already over the workspace.
	for _, path := range []api.Path{daemon.Workspace, daemon.Mountpoint} {
		var st unix.Statx_t
		err := unix.Statx(unix.AT_FDCWD, string(path), unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &st)
		if err == nil && unix.Mkdev(st.Dev_major, st.Dev_minor) == daemon.Device {
			return string(path), nil
		}
	}
	return "", fmt.Errorf("the daemon's mount at %s is not visible in this mount namespace. Stop the daemon with `guardfs unmount` where it was started, then retry",
		daemon.Mountpoint)
}

// watchMounts calls changed after each change to the mount table. It sleeps in between.
func watchMounts(changed func()) error {
	// Not os.Open: the runtime's poller would take the notifications.
	fd, err := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("cannot read /proc/self/mountinfo: %w. Mount /proc", err)
	}
	go func() {
		for {
			changed()
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLPRI}}, -1)
		}
	}()
	return nil
}
