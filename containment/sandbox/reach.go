package sandbox

import (
	"os"
	"slices"
)

// MayChange returns what reports whether this run, or another with the usual roots, might
// change what an absolute path leads to. It errs towards yes: a protected path in a root counts.
func (s Spec) MayChange() func(path string) bool {
	l := locator{}
	var roots []place
	for _, root := range slices.Concat(s.Writable, s.State, []string{s.Workspace, s.Git.Path, "/tmp", os.TempDir(), "/dev/shm"}) {
		if root != "" {
			roots = append(roots, l.locate(root))
		}
	}
	return func(path string) bool {
		p := l.locate(path)
		return slices.ContainsFunc(append(p.links, p.path), func(name string) bool { return withinAny(roots, name) })
	}
}
