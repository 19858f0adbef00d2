package sandbox

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

const (
	// maxState bounds what a command can make the helper hold in memory.
	maxState = 256 << 20
	// watchAfter spares short runs the milliseconds that inotify takes to close.
	watchAfter = 100 * time.Millisecond
)

// stateFile is a real file and its copy in a scratch directory. The command
// replaces the copy as it likes; the helper carries each version across.
type stateFile struct {
	path            string
	keys            []string // JSON keys that take no new value from inside
	outside, inside int      // the real directory and the one that covers it
	initial         []string // the scratch directory's entries at the start

	mu sync.Mutex
	// Guarded by mu: what each side held after the last copy, and the keys that were held back.
	lastInside, lastOutside []byte
	refused                 []string
}

type stateFiles []*stateFile

// openState holds the real directories, before they are covered.
func openState(plans []statePlan) (stateFiles, error) {
	var files stateFiles
	for _, planned := range plans {
		path := planned.Path
		dir, err := openPath(filepath.Dir(path))
		if err == nil {
			// A copy of the mount stays writable when the original no longer is.
			defer unix.Close(dir)
			f := &stateFile{path: path, keys: planned.Keys}
			f.outside, err = cloneTree(dir, 0)
			files = append(files, f)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot open the directory of %s: %w", quote(path), err)
		}
	}
	return files, nil
}

// start copies the files in and keeps both sides equal from then on.
func (files stateFiles) start() error {
	for _, f := range files {
		var err error
		if f.inside, err = openPath(filepath.Dir(f.path)); err == nil {
			f.initial = listNames(f.inside)
			err = f.sync()
		}
		if err != nil {
			return fmt.Errorf("cannot copy %s into the sandbox: %w", quote(f.path), err)
		}
	}
	if len(files) > 0 {
		time.AfterFunc(watchAfter, files.watch)
	}
	return nil
}

// watch syncs after each change. If the user is out of inotify watches, the
// files are still saved at the end.
func (files stateFiles) watch() {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return
	}
	for _, f := range files {
		for _, dir := range []int{f.outside, f.inside} {
			_, _ = unix.InotifyAddWatch(fd, containment.ProcPath(dir), unix.IN_CLOSE_WRITE|unix.IN_MOVED_TO)
		}
	}
	events := make([]byte, 16<<10)
	for n := 0; err == nil || err == unix.EINTR; n, err = unix.Read(fd, events) {
		for _, f := range files {
			if n <= 0 || bytes.Contains(events[:n], []byte(filepath.Base(f.path)+"\x00")) {
				_ = f.sync() // finish tries again, and reports
			}
		}
	}
}

// sync copies whichever side has changed over the other; the inside wins a tie.
func (f *stateFile) sync() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	name := filepath.Base(f.path)
	inside, insideInfo, insideErr := readRegular(f.inside, name)
	outside, outsideInfo, outsideErr := readRegular(f.outside, name)
	for _, err := range []error{insideErr, outsideErr} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	changed := func(content, last []byte) bool { return content != nil && (last == nil || !bytes.Equal(content, last)) }
	switch {
	case changed(inside, f.lastInside):
		kept, refused, err := keepKeys(outside, inside, f.keys)
		if err == nil {
			err = replace(f.outside, name, kept, insideInfo)
		}
		if err != nil {
			return err
		}
		f.lastInside, f.lastOutside, f.refused = inside, kept, refused
	case changed(outside, f.lastOutside):
		if err := replace(f.inside, name, outside, outsideInfo); err != nil {
			return err
		}
		f.lastInside, f.lastOutside = outside, outside
	}
	return nil
}

// finish saves each file, and names what the command left that is not kept.
func (files stateFiles) finish(stderr io.Writer) {
	var lost []string
	for _, f := range files {
		if err := f.sync(); err != nil {
			fmt.Fprintf(stderr, "guardfs: cannot save %s: %v\n", quote(f.path), err)
		}
		f.mu.Lock() // for good, so that no copy is under way at exit
		if slices.Sort(f.refused); len(f.refused) > 0 {
			fmt.Fprintf(stderr, "guardfs: %s was saved without the change to %s (sandbox.state_keys): make that change outside guardfs\n",
				quote(f.path), strings.Join(slices.Compact(f.refused), ", "))
		}
		for _, name := range listNames(f.inside) {
			path := filepath.Join(filepath.Dir(f.path), name)
			companion := slices.ContainsFunc(files, func(g *stateFile) bool { return strings.HasPrefix(path, g.path) })
			if !companion && !slices.Contains(f.initial, name) && !slices.Contains(lost, quote(path)) {
				lost = append(lost, quote(path))
			}
		}
	}
	if len(lost) > 0 {
		fmt.Fprintf(stderr, "guardfs: not kept, being outside the writable roots: %s; create it first and pass it with --writable\n",
			strings.Join(lost, ", "))
	}
}

func listNames(dir int) []string {
	entries, _ := os.ReadDir(containment.ProcPath(dir))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// readRegular reads a file that the command may have made into anything.
func readRegular(dir int, name string) ([]byte, fs.FileInfo, error) {
	fd, err := containment.OpenBeneath(dir, name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxState {
		return nil, nil, fmt.Errorf("not a regular file of at most %d MiB", maxState>>20)
	}
	content, err := io.ReadAll(io.LimitReader(file, maxState))
	return content, info, err
}

// replace writes a file in one step. An existing file keeps its mode.
func replace(dir int, name string, content []byte, from fs.FileInfo) error {
	mode := from.Mode().Perm()
	var old unix.Stat_t
	if unix.Fstatat(dir, name, &old, unix.AT_SYMLINK_NOFOLLOW) == nil && old.Mode&unix.S_IFMT == unix.S_IFREG {
		mode = fs.FileMode(old.Mode).Perm()
	}
	temp := name + ".guardfs-" + rand.Text()
	fd, err := containment.OpenBeneath(dir, temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), temp)
	_, err = file.Write(content)
	err = errors.Join(err, os.Chtimes(containment.ProcPath(fd), time.Time{}, from.ModTime()))
	if err = errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err == nil {
		err = unix.Renameat(dir, temp, dir, name)
	}
	if err != nil {
		_ = unix.Unlinkat(dir, temp, 0)
	}
	return err
}
