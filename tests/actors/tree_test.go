package actors

import (
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

type fileType string

const (
	absent    fileType = ""
	regular   fileType = "file"
	directory fileType = "directory"
	symlink   fileType = "symlink"
)

// content is what a path holds, apart from its mode.
type content struct {
	Type fileType
	Size int
	// Sum covers a file's bytes or a symlink's target.
	Sum uint32
}

// node describes a path. The zero node is an absent one.
type node struct {
	content
	Mode   fs.FileMode
	Tokens set[token]

	// id tells inodes apart, even one that has the number of a removed one.
	id string
	// links and mtime are zero for a directory.
	links uint64
	mtime int64
}

func (n node) String() string {
	if n.Type == absent {
		return "nothing"
	}
	return fmt.Sprintf("a %s (%04o, %d bytes, sum %08x) with %v", n.Type, n.Mode, n.Size, n.Sum, n.Tokens.sorted())
}

// looksLike compares what a user would.
func (n node) looksLike(other node) bool { return n.content == other.content && n.Mode == other.Mode }

func (n node) untouched(later node) bool {
	return n.looksLike(later) && n.id == later.id && n.links == later.links && n.mtime == later.mtime
}

// tree is a snapshot, by paths relative to the workspace.
type tree map[string]node

func readTree(workspace, dir string) (tree, error) {
	t := tree{}
	return t, fs.WalkDir(os.DirFS(workspace), dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			t[path], err = readNode(filepath.Join(workspace, path))
		}
		return err
	})
}

func readNode(path string) (n node, err error) {
	info, err := os.Lstat(path)
	if err != nil {
		return n, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	n.Mode, n.id = info.Mode().Perm(), fmt.Sprint(stat.Dev, stat.Ino)
	// A handle has the inode's generation. A draft's view may give none, and needs none.
	if handle, _, err := unix.NameToHandleAt(unix.AT_FDCWD, path, 0); err == nil {
		n.id += string(handle.Bytes())
	}
	var data []byte
	switch {
	case info.IsDir():
		n.Type = directory
		return n, nil
	case info.Mode().IsRegular():
		n.Type = regular
		data, err = os.ReadFile(path)
	default:
		var target string
		target, err = os.Readlink(path)
		n.Type, data = symlink, []byte(target)
	}
	n.Size, n.Sum, n.Tokens = len(data), crc32.ChecksumIEEE(data), tokensIn(data)
	n.links, n.mtime = uint64(stat.Nlink), info.ModTime().UnixNano() //nolint:unconvert // Nlink is narrower on some machines.
	return n, err
}

// paths lists in order the paths of these types.
func (t tree) paths(types ...fileType) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t)), func(path string) bool { return !slices.Contains(types, t[path].Type) })
}

func (t tree) tokens() set[token] {
	all := set[token]{}
	for _, n := range t {
		all.add(n.Tokens)
	}
	return all
}

// holders returns the paths that have a token.
func (t tree) holders(tok token) set[string] {
	return t.where(func(n node) bool { return n.Tokens[tok] })
}

// names returns the paths of an inode.
func (t tree) names(id string) set[string] {
	return t.where(func(n node) bool { return n.id == id })
}

func (t tree) where(match func(node) bool) set[string] {
	paths := set[string]{}
	for path, n := range t {
		if match(n) {
			paths[path] = true
		}
	}
	return paths
}

// inode returns an inode under any of its names.
func (t tree) inode(id string) node {
	for path := range t.names(id) {
		return t[path]
	}
	return node{}
}

// differences returns the paths at which two trees are not the same.
func differences(a, b tree, same func(node, node) bool) set[string] {
	paths := set[string]{}
	for _, t := range []tree{a, b} {
		for path := range t {
			if !same(a[path], b[path]) {
				paths[path] = true
			}
		}
	}
	return paths
}

// within reports whether path is dir or lies below it.
func within(dir, path string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

// overlap reports whether a path of one set is, or lies below, a path of the other.
func overlap(a, b set[string]) bool {
	for x := range a {
		for y := range b {
			if within(x, y) || within(y, x) {
				return true
			}
		}
	}
	return false
}
