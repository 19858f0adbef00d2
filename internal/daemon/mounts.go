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
	"guardfs/internal/control"
	"guardfs/internal/draft"
	"guardfs/internal/report"
	"guardfs/mount"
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

// Repair clears away what a killed daemon left: its mount and its socket. It
// also waits for a daemon that is starting or stopping.
func (a Address) Repair() error {
	a.repairDrafts()
	return a.tidy(a.repairLocked)
}

// repairDrafts is Repair for the drafts that went with a killed daemon.
func (a Address) repairDrafts() {
	if a.Draft != "" {
		return
	}
	for _, lost := range Roster(a.Workspace).Lost() {
		a.Draft = draft.Name(lost.Name)
		_ = a.Repair() // a dead mount in the runtime directory is in nobody's way
	}
}

// Evict removes live mounts of the workspace whose daemon has no socket at this
// address. Such a daemon then exits by itself.
func (a Address) Evict() error {
	return a.tidy(func() error {
		if a.Client().Listening() {
			return nil
		}
		for _, mountpoint := range a.Mountpoints() {
			if err := mount.Unmount(mountpoint); err != nil {
				return err
			}
		}
		return nil
	})
}

// tidy calls workLocked under the runtime lock, unless nothing can be left.
func (a Address) tidy(workLocked func() error) error {
	if !exists(a.file(lockSuffix)) && !exists(a.Socket()) && !exists(a.file(mountSuffix)) && len(a.Mountpoints()) == 0 {
		return nil
	}
	if a.inherited() && dead(a.Workspace) {
		return errors.New("the daemon of this run is gone. End the run and start it again")
	}
	if err := a.prepare(); err != nil {
		return err
	}
	unlock, err := a.lock()
	if err != nil {
		return err
	}
	defer unlock()
	return workLocked()
}

func (a Address) repairLocked() error {
	for _, mountpoint := range a.Mountpoints() {
		if !dead(mountpoint) {
			continue
		}
		if err := mount.Unmount(mountpoint); err != nil {
			return fmt.Errorf("the daemon of the mount at %s is gone, and the mount cannot be removed: %w", report.Path(mountpoint), err)
		}
	}
	if !a.Client().Listening() {
		os.Remove(a.Socket())
		_ = unix.Rmdir(a.file(mountSuffix))
	}
	return nil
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
			return refusal(gate.IOError, "%s is mounted in place, which hides it from a draft. First run: guardfs unmount %[1]s", report.Path(a.Workspace))
		case !inPlace && containment.Within(a.Workspace, m.Mountpoint):
			return refusal(gate.IOError, "%s is another file system, which a draft would show as empty. Unmount it, or work without a draft.", report.Path(m.Mountpoint))
		}
	}
	return nil
}

// Reach returns a path at which this process sees the daemon's mount. To bind
// anything else over the workspace would leave a command unguarded.
func Reach(daemon control.Info) (string, error) {
	// Inside a run, the mount is already over the workspace.
	for _, path := range []report.Path{daemon.Workspace, daemon.Mountpoint} {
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
