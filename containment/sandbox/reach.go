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
	for _, root := range slices.Concat(s.Writable, s.State, s.Git.Paths, []string{"/tmp", os.TempDir(), "/dev/shm"}) {
		roots = append(roots, l.locate(root))
	}
	for _, w := range s.Workspaces {
		roots = append(roots, l.locate(w.Dir))
	}
	return func(path string) bool {
		p := l.locate(path)
		return slices.ContainsFunc(append(p.links, p.path), func(name string) bool { return withinAny(roots, name) })
	}
}
