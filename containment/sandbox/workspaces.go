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
	// Unbound, if set, is told to the user where Mount cannot be put over Dir.
	Unbound string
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

// unboundLines returns what to tell the user where no mount can be put over its workspace.
func (s Spec) unboundLines() (lines []string) {
	for _, w := range s.Workspaces {
		if w.Unbound != "" && w.Mount != w.Dir {
			lines = append(lines, w.Unbound)
		}
	}
	return lines
}

func (l layout) addWorkspaces(workspaces []Workspace) {
	for _, w := range workspaces {
		l.add(opBind, w.Dir, w.Mount)
	}
}
