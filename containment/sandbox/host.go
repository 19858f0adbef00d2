package sandbox

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/containment/filterfs"
)

// host is what a plan needs to know about the machine and the caller.
type host struct {
	locator
	root     bool
	mounts   []*mountinfo.Info
	terminal string // the device behind stdin, stdout or stderr, if any
	landlock int    // the kernel's Landlock ABI, 0 for none
}

func inspectHost() (host, error) {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return host{}, fmt.Errorf("cannot list the mounts (%w): mount /proc", err)
	}
	h := host{locator: locator{}, root: os.Geteuid() == 0, mounts: mounts, landlock: landlockABI()}
	h.terminal = terminalName()
	return h, nil
}

func terminalName() string {
	for fd := range 3 {
		if _, err := unix.IoctlGetTermios(fd, unix.TCGETS); err != nil {
			continue
		}
		opened, _ := os.Stat(containment.ProcPath(fd))
		name, _ := os.Readlink(containment.ProcPath(fd))
		// Inside a sandbox, the name it was opened by may mean another device.
		for _, path := range []string{name, "/dev/console"} {
			if info, err := os.Stat(path); err == nil && os.SameFile(info, opened) {
				return path
			}
		}
	}
	return ""
}

// isPrivate reports whether dir is a cache that an outer run has made private.
func (h host) isPrivate(dir string) bool {
	m := holder(h.mounts, dir)
	return m != nil && m.Source == ownSource && strings.HasPrefix(m.Options, "rw")
}

// isFiltered reports whether an outer run's filter covers dir.
func (h host) isFiltered(dir string) bool {
	m := holder(h.mounts, dir)
	return m != nil && m.FSType == filterfs.Type
}

// canFilter is false inside most sandboxes.
func (h host) canFilter() bool { return unix.Access(filterfs.Device, unix.R_OK|unix.W_OK) == nil }

func (h host) holdsMounts(dir string) bool {
	return slices.ContainsFunc(h.mounts, func(m *mountinfo.Info) bool { return below(dir, m.Mountpoint) })
}

// holder returns the topmost of mounts that path lies in.
func holder(mounts []*mountinfo.Info, path string) *mountinfo.Info {
	var best *mountinfo.Info
	for _, m := range mounts {
		if containment.Within(m.Mountpoint, path) &&
			(best == nil || len(m.Mountpoint) > len(best.Mountpoint) ||
				m.Mountpoint == best.Mountpoint && best.Parent != m.ID) {
			best = m
		}
	}
	return best
}

// aliases returns the other paths at which bind mounts show path or a part of
// it. Whatever is done to a path must be done to these too.
func (h host) aliases(path string) []place {
	// A guardfs mount covers the directory of interest, or mirrors it.
	mounts := slices.DeleteFunc(slices.Clone(h.mounts), isGuard)
	home := holder(mounts, path)
	if home == nil {
		return nil
	}
	type tree struct {
		mount *mountinfo.Info
		root  string
	}
	trees := []tree{{home, rebase(path, home.Mountpoint, home.Root)}}
	for _, m := range mounts {
		if below(path, m.Mountpoint) {
			trees = append(trees, tree{m, m.Root})
		}
	}
	var found []string
	for _, t := range trees {
		for _, m := range mounts {
			var alias string
			switch {
			case m.Major != t.mount.Major || m.Minor != t.mount.Minor:
				continue
			case containment.Within(m.Root, t.root):
				alias = rebase(t.root, m.Root, m.Mountpoint)
			case containment.Within(t.root, m.Root):
				alias = m.Mountpoint
			default:
				continue
			}
			if !containment.Within(path, alias) && holder(h.mounts, alias) == m {
				found = append(found, alias)
			}
		}
	}
	return h.existing(found...)
}

// withAliases returns the places followed by their aliases.
func (h host) withAliases(places []place) []place {
	all := slices.Clone(places)
	for _, p := range places {
		all = append(all, h.aliases(p.path)...)
	}
	return all
}

func isGuard(m *mountinfo.Info) bool { return containment.IsMount(m.FSType) }
