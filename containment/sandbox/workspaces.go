package sandbox

import (
	"fmt"
	"slices"

	"guardfs/containment"
)

// Workspace is a directory that a daemon serves. Those of one Spec do not overlap.
type Workspace struct {
	Dir    string // symlink-free
	Mount  string // the daemon's FUSE mount; equals Dir for an in-place mount
	Socket string // its control socket, which stays reachable
	// HidesFiles is set if the daemon hides files, so that the real directory
	// must not be readable past it.
	HidesFiles bool

	// Where Mount cannot be put over Dir, Dir is read-only. With Direct it is as
	// the Spec's lists have it instead, and Seals are ReadOnly.
	Direct bool
	Seals  []string
	// One of these lines, if set, then tells the user which it is.
	SayReadOnly, SayDirect string
}

// InWorkspace reports whether a symlink-free path lies in one of the workspaces.
func (s Spec) InWorkspace(path string) bool {
	return slices.ContainsFunc(s.Workspaces, func(w Workspace) bool { return containment.Within(w.Dir, path) })
}

// reachMounts says where each daemon's mount can be had. Inside another run the
// runtime directory is masked, but the mount already covers the workspace.
func (h host) reachMounts(workspaces []Workspace) ([]Workspace, error) {
	workspaces = slices.Clone(workspaces)
	for i, w := range workspaces {
		if mount := h.locate(w.Mount); mount.dir {
			workspaces[i].Mount = mount.path
		} else if m := holder(h.mounts, w.Dir); m != nil && m.Mountpoint == w.Dir && isGuard(m) {
			workspaces[i].Mount = w.Dir
		} else {
			return nil, fmt.Errorf("the mount at %s does not answer: run `guardfs unmount %s` and try again", quote(w.Mount), quote(w.Dir))
		}
	}
	return workspaces, nil
}

// withDirect returns s as Landlock enforces it: of a Direct workspace, only the mount is one.
func (s Spec) withDirect() Spec {
	s.Workspaces = slices.Clone(s.Workspaces)
	for i, w := range s.Workspaces {
		if w.Direct && w.Mount != w.Dir {
			s.Workspaces[i].Dir, s.Workspaces[i].HidesFiles = w.Mount, false
			s.ReadOnly = slices.Concat(s.ReadOnly, w.Seals)
		}
	}
	return s
}

// unboundLines returns what to tell the user where no mount can be put over its workspace.
func (s Spec) unboundLines() (lines []string) {
	for _, w := range s.Workspaces {
		line := w.SayReadOnly
		if w.Direct || s.Mode == containment.FullAccess {
			line = w.SayDirect
		}
		if line != "" && w.Mount != w.Dir {
			lines = append(lines, line)
		}
	}
	return lines
}

func (l layout) addWorkspaces(workspaces []Workspace) {
	for _, w := range workspaces {
		l.add(opBind, w.Dir, w.Mount)
	}
}
