package sandbox

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// capabilities is a set of the first 32 capabilities, which are all that
// guardfs asks about.
type capabilities uint32

func (c capabilities) has(capability int) bool { return c&(1<<capability) != 0 }

func effectiveCapabilities() capabilities {
	var data [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &data[0]) != nil {
		return 0
	}
	return capabilities(data[0].Effective)
}

// knownIDs maps every id in the caller's own id map to itself.
func knownIDs(file string) []syscall.SysProcIDMap {
	text, _ := os.ReadFile(file) // missing only if the kernel has no user namespaces, which clone reports
	var ids []syscall.SysProcIDMap
	for reader := bytes.NewReader(text); ; {
		var first, outer, size uint32
		if _, err := fmt.Fscan(reader, &first, &outer, &size); err != nil {
			return ids
		}
		ids = append(ids, syscall.SysProcIDMap{ContainerID: int(first), HostID: int(first), Size: int(min(uint64(size), math.MaxInt))})
	}
}

// dropCapabilities leaves the calling thread only those in keep.
func dropCapabilities(keep capabilities) error {
	// Without CAP_SETPCAP the bounding set is fixed; no_new_privs makes it moot.
	if effectiveCapabilities().has(unix.CAP_SETPCAP) {
		for c := 0; ; c++ {
			if keep.has(c) {
				continue
			}
			if err := unix.Prctl(unix.PR_CAPBSET_DROP, uintptr(c), 0, 0, 0); err == unix.EINVAL {
				break
			} else if err != nil {
				return err
			}
		}
	}
	// An empty inheritable set empties the ambient one.
	data := [2]unix.CapUserData{{Effective: uint32(keep), Permitted: uint32(keep)}}
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &data[0])
}

// restrictThread confines the calling thread, and so what it starts.
func restrictThread(p plan) error {
	if !p.Confine {
		if p.Backend == Namespaces && os.Geteuid() != 0 {
			// An ordinary user gives back what was borrowed to mount.
			return dropCapabilities(0)
		}
		return nil
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot set no_new_privs: %w", err)
	}
	if err := applyLandlock(p); err != nil {
		return fmt.Errorf("cannot apply Landlock: %w", err)
	}
	var keep capabilities
	if p.KeepSetfcap {
		keep = 1 << unix.CAP_SETFCAP
	}
	if err := dropCapabilities(keep); err != nil {
		return fmt.Errorf("cannot drop capabilities: %w", err)
	}
	if err := applySeccomp(p); err != nil {
		return fmt.Errorf("cannot install the seccomp filter: %w", err)
	}
	return nil
}

// forbidUserNamespaces sets a limit that belongs to the helper's own user
// namespace. In a nested one, uid 0 could mount a writable cgroup tree.
func forbidUserNamespaces() error {
	if err := os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0); err != nil {
		return forbiddenError{err}
	}
	return nil
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
