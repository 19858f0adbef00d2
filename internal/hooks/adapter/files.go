package adapter

import (
	"os"
	"path/filepath"
	"strings"

	"guardfs/internal/api"
)

// directory is where a tool's relative paths start.
type directory string

func (d directory) path(name string) api.Path {
	if filepath.IsAbs(name) {
		return api.Path(filepath.Clean(name))
	}
	return api.Path(filepath.Join(string(d), name))
}

// file lists the one file of a call, or none if the model named none.
func (d directory) file(name string, action api.FileAction) []api.HookFile {
	if name == "" {
		return nil
	}
	return []api.HookFile{{Path: d.path(name), Action: action}}
}

// fromRoot lists the directories from the top of d's repository down to d.
// Outside a repository that is d alone.
func (d directory) fromRoot() []directory {
	var chain []directory
	for dir := string(d); ; dir = filepath.Dir(dir) {
		chain = append([]directory{directory(dir)}, chain...)
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return chain
		}
		if dir == filepath.Dir(dir) {
			return []directory{d}
		}
	}
}

// size is that of a regular file. It opens nothing, which could count as a read.
func size(path api.Path) (n int, ok bool) {
	info, err := os.Stat(string(path))
	if err != nil || !info.Mode().IsRegular() {
		return 0, false
	}
	return int(info.Size()), true
}

// replacing is the action of a tool that replaces old. With nothing to find, it
// writes the whole file.
func replacing(old string) api.FileAction {
	if old == "" {
		return api.WriteFile
	}
	return api.EditFile
}

// between returns the rest of each line of text that starts with prefix and ends
// with suffix.
func between(text, prefix, suffix string) (found []string) {
	for line := range strings.SplitSeq(text, "\n") {
		if rest, ok := strings.CutPrefix(line, prefix); ok && strings.HasSuffix(rest, suffix) {
			found = append(found, strings.TrimSuffix(rest, suffix))
		}
	}
	return found
}
