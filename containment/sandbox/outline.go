package sandbox

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// outline is the top two levels of a real cache's directories, which is where
// cleaning shows. Its keys are "." and the names of the directories at the top.
type outline map[string]branch

type branch struct {
	identity string // differs for a directory that was made again
	modified string
	dirs     string // those in it, sorted, each with a slash after it
}

// maxBranches bounds the entries read of one directory, and so a start's cost.
const maxBranches = 2000

// outlineOf lists only the directories that have changed since the outline before.
func outlineOf(cache string, before outline) outline {
	now := outline{}
	add := func(name string) {
		var st unix.Statx_t
		path := cache + "/" + name
		if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME|unix.STATX_MTIME, &st) != nil {
			return
		}
		b := branch{fmt.Sprint(st.Ino, st.Btime.Sec, st.Btime.Nsec), fmt.Sprint(st.Mtime.Sec, st.Mtime.Nsec), before[name].dirs}
		if b != before[name] {
			b.dirs = listDirs(path)
		}
		now[name] = b
	}
	add(".")
	for _, name := range now["."].names() {
		add(name)
	}
	return now
}

func (b branch) names() []string {
	return strings.FieldsFunc(b.dirs, func(r rune) bool { return r == '/' })
}

// listDirs leaves out names with a leading dot, which tools give to temp directories.
func listDirs(path string) string {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return ""
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(maxBranches) // what cannot be listed is not followed
	if len(entries) == maxBranches {
		return ""
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && entry.Name()[0] != '.' {
			names = append(names, entry.Name()+"/")
		}
	}
	slices.Sort(names)
	return strings.Join(names, "")
}

// cleanedSince names what has been removed or replaced, or has lost a directory.
func (o outline) cleanedSince(before outline) (names []string) {
	for name, was := range before {
		is := o[name]
		lost := func(dir string) bool { return !strings.Contains("/"+is.dirs, "/"+dir+"/") }
		if is.identity != was.identity || name != "." && is.dirs != was.dirs && slices.ContainsFunc(was.names(), lost) {
			names = append(names, name)
		}
	}
	return names
}

func readOutline(file string) outline {
	text, _ := os.ReadFile(file) // a new set has none
	o := outline{}
	for fields := range slices.Chunk(strings.Split(string(text), "\x00"), 4) {
		if len(fields) == 4 {
			o[fields[0]] = branch{fields[1], fields[2], fields[3]}
		}
	}
	return o
}

// save writes the outline, unless the file has it.
func (o outline) save(file string, before outline) error {
	if maps.Equal(o, before) {
		return nil
	}
	var fields []string
	for name, b := range o {
		fields = append(fields, name, b.identity, b.modified, b.dirs)
	}
	// ext4 would flush a file that is truncated and written again.
	_ = os.Remove(file)
	return os.WriteFile(file, []byte(strings.Join(fields, "\x00")), 0o600)
}
