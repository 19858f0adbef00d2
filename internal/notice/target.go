package notice

import (
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// target is what a descriptor refers to.
type target struct {
	name      string
	kind      uint16
	links     uint32
	dev, rdev uint64
	ino       uint64
	mount     int
}

// inspect describes the descriptor behind a link in /proc. It uses only what
// the kernel has cached, so a FUSE server gets no request.
func inspect(link string) (target, error) {
	name, err := os.Readlink(link)
	if err != nil {
		return target{}, err
	}
	var st unix.Statx_t
	const fields = unix.STATX_TYPE | unix.STATX_NLINK | unix.STATX_INO | unix.STATX_MNT_ID
	if err := unix.Statx(unix.AT_FDCWD, link, unix.AT_STATX_DONT_SYNC, fields, &st); err != nil {
		return target{}, err
	}
	return target{
		name:  name,
		kind:  st.Mode & unix.S_IFMT,
		links: st.Nlink,
		dev:   unix.Mkdev(st.Dev_major, st.Dev_minor),
		rdev:  unix.Mkdev(st.Rdev_major, st.Rdev_minor),
		ino:   st.Ino,
		mount: int(st.Mnt_id),
	}, nil
}

// harmless reports whether t, a descriptor of process pid, is certainly not a
// file of the workspace.
func (t target) harmless(pid int, workspace string) bool {
	switch {
	case !path.IsAbs(t.name): // an anonymous pipe or a socket
		return true
	case containment.Within(workspace, t.name):
		return false
	case t.kind == unix.S_IFCHR:
		return true
	case t.links > 1: // its other name may be in the workspace
		return false
	}
	ours, theirs := mountsOf("self"), mountsOf(strconv.Itoa(pid))
	if ours == nil || theirs == nil {
		return false
	}
	backing := backingMount(ours, workspace)
	for _, m := range append(ours, theirs...) {
		if isFUSE(m) && device(m) == t.dev {
			return false
		}
		// A bind mount shows the workspace under another name.
		if m.ID == t.mount && backing != nil && device(m) == device(backing) &&
			containment.Within(onDevice(backing, workspace), onDevice(m, t.name)) {
			return false
		}
	}
	return true
}

func mountsOf(process string) []*mountinfo.Info {
	file, err := os.Open("/proc/" + process + "/mountinfo")
	if err != nil {
		return nil
	}
	defer file.Close()
	mounts, _ := mountinfo.GetMountsFromReader(file, nil)
	return mounts
}

// backingMount finds the mount that stores dir, below any mount made in place.
func backingMount(mounts []*mountinfo.Info, dir string) (found *mountinfo.Info) {
	for _, m := range mounts {
		if !isFUSE(m) && containment.Within(m.Mountpoint, dir) && (found == nil || len(m.Mountpoint) >= len(found.Mountpoint)) {
			found = m
		}
	}
	return found
}

// onDevice turns a name below m into a path from its file system's own root.
func onDevice(m *mountinfo.Info, name string) string {
	return path.Join(m.Root, strings.TrimPrefix(name, m.Mountpoint))
}

func isFUSE(m *mountinfo.Info) bool { return strings.HasPrefix(m.FSType, "fuse") }

func device(m *mountinfo.Info) uint64 { return unix.Mkdev(uint32(m.Major), uint32(m.Minor)) }
