package containment

import (
	"path/filepath"
	"slices"
)

// SearchPath returns the directories of a $PATH that are absolute and lie in none of
// the others, such as a workspace and its mountpoint.
func SearchPath(list string, others ...string) []string {
	inside := func(dir string) bool {
		return slices.ContainsFunc(others, func(other string) bool { return other != "" && Within(other, dir) })
	}
	return slices.DeleteFunc(filepath.SplitList(list), func(dir string) bool {
		if !filepath.IsAbs(dir) || inside(dir) {
			return true
		}
		resolved, err := filepath.EvalSymlinks(dir)
		return err != nil || inside(resolved)
	})
}
