package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"guardfs/containment"
)

// maxLinks is the kernel's own limit on symlinks in one path.
const maxLinks = 40

// place is where a path leads.
type place struct {
	path   string   // symlink-free
	exists bool     // false also if this user cannot reach it
	dir    bool     // it exists and is a directory
	base   string   // the longest part of path that exists
	links  []string // the symlinks on the way
}

// locator resolves paths, and asks the file system about each name only once.
type locator map[string]fs.FileInfo

func (l locator) lstat(path string) fs.FileInfo {
	info, known := l[path]
	if !known {
		info, _ = os.Lstat(path)
		l[path] = info
	}
	return info
}

// locate follows the symlinks in an absolute path, whose end need not exist.
func (l locator) locate(path string) place {
	p := place{path: "/", dir: true}
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		if name == "" {
			continue
		}
		next := filepath.Join(p.path, name)
		info := l.lstat(next)
		if info == nil || len(p.links) > maxLinks {
			return place{path: filepath.Join(next, rest), base: p.path, links: p.links}
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			p.path, p.dir = next, info.IsDir()
			continue
		}
		p.links = append(p.links, next)
		target, _ := os.Readlink(next) // a link that has just gone leads nowhere new
		if filepath.IsAbs(target) {
			p.path = "/"
		}
		rest = target + "/" + rest
	}
	p.exists, p.base = true, p.path
	return p
}

// existing locates paths and drops those that lead nowhere.
func (l locator) existing(paths ...string) []place {
	var places []place
	for _, path := range paths {
		if path == "" {
			continue
		}
		if p := l.locate(path); p.exists {
			places = append(places, p)
		}
	}
	return places
}

// withinAny reports whether path is one of the places or lies below one.
func withinAny(places []place, path string) bool {
	return slices.ContainsFunc(places, func(p place) bool { return containment.Within(p.path, path) })
}

func isAny(places []place, path string) bool {
	return slices.ContainsFunc(places, func(p place) bool { return p.path == path })
}

func sortPlaces(places []place) {
	slices.SortFunc(places, func(p, q place) int { return strings.Compare(p.path, q.path) })
}

// below reports whether path lies strictly below dir.
func below(dir, path string) bool { return path != dir && containment.Within(dir, path) }

// rebase moves path, which is within from, to the same place within to.
func rebase(path, from, to string) string {
	return filepath.Join(to, strings.TrimPrefix(path, from))
}

// Trace returns where an absolute path leads, though its end may be missing, and the symlinks on the way.
func Trace(path string) (target string, links []string) {
	p := locator{}.locate(path)
	return p.path, p.links
}
