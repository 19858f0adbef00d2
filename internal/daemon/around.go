package daemon

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"guardfs/containment"
)

// Around returns the place of a directory, whose Workspace is the nearest at or above it
// that is marked as one or has a daemon, or "". Anyone can leave a mark in a temp directory,
// so neither those nor others that users share count.
func Around(dir string, temp []string) (Place, error) {
	place, err := Resolve(dir)
	if err != nil || place.Workspace != "" {
		return place, err
	}
	tooWide, kept := wideness(), append([]string{runtimeDir()}, temp...)
	for dir := place.Dir; !tooWide(dir); dir = filepath.Dir(dir) {
		if isShared(dir) || slices.ContainsFunc(kept, func(path string) bool { return containment.Within(dir, path) }) {
			break
		}
		if isMarked(dir) || exists(Address{Workspace: dir, Runtime: kept[0]}.Socket()) {
			place.Workspace = dir
			break
		}
	}
	return place, nil
}

func isShared(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&fs.ModeSticky != 0
}

// Mounted lists the workspaces that have a mount in this namespace.
func Mounted() (workspaces []string) {
	for _, m := range guardfsMounts() {
		workspaces = append(workspaces, m.Source)
	}
	slices.Sort(workspaces)
	return slices.Compact(workspaces)
}
