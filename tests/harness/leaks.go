package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

const (
	// worldVariable marks every process that a world starts, daemons included.
	worldVariable = "GUARDFS_TEST_WORLD"
	// settle is how long releases and exits, which are asynchronous, may take.
	settle = 10 * time.Second
)

// finish runs after the world's own commands have ended.
func (w *World) finish() {
	// Deferred, because a step that hangs ends this goroutine.
	defer w.sweep()
	for _, workspace := range append([]string{w.Workspace}, w.others...) {
		var status Status
		if json.Unmarshal([]byte(w.manage("status", "--json", "-C", workspace).Stdout), &status) == nil && status.PID != 0 {
			w.expectNone("descriptors leaked by the daemon", func() []string { return heldFiles(workspace, status.PID) })
		}
		// The drafts that a test leaves are its own business.
		if r := w.manage("unmount", "--force", workspace); !strings.HasPrefix(r.Stderr, "guardfs: dropped") {
			r.OK()
		}
	}
	w.expectNone("leftover mounts", w.Mounts)
	w.expectNone("leftover processes", func() (names []string) {
		for _, p := range processesUnder(w.Dir) {
			names = append(names, p.String())
		}
		return names
	})
}

func (w *World) expectNone(what string, list func() []string) {
	var left []string
	if !poll(settle, func() bool { left = list(); return len(left) == 0 }) {
		w.Errorf("%s: %q", what, left)
	}
}

// sweep removes the world by force, and shows what the daemon had to say.
func (w *World) sweep() {
	for _, p := range processesUnder(w.Dir) {
		p.kill()
	}
	for _, mountpoint := range w.Mounts() {
		if unix.Unmount(mountpoint, unix.MNT_DETACH) != nil {
			w.Must(exec.Command("fusermount3", "-uz", mountpoint).Run())
		}
	}
	races, err := filepath.Glob(w.Dir + "/race.*")
	w.Must(err)
	for _, path := range races {
		w.Errorf("the race detector reported:\n%s", w.Read(path))
	}
	if w.Failed() {
		w.showLogs()
	}
	w.Must(w.backing.Close())
	w.unmountDisks()
	for _, dir := range w.scratch {
		w.Must(removeTree(dir))
	}
}

func (w *World) showLogs() {
	for _, dir := range []string{w.Runtime, w.Home + "/.local/state"} {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error { // The callback never fails.
			if entry != nil && entry.Type().IsRegular() && strings.HasSuffix(path, "log") {
				log := w.Read(path)
				w.Logf("%s ends:\n%s", path, log[max(0, len(log)-4000):])
			}
			return nil
		})
	}
}

// Mounts lists the mountpoints in the world's directories, apart from its disks.
func (w *World) Mounts() (mountpoints []string) {
	w.Helper()
	mounts, err := mountinfo.GetMounts(nil)
	w.Must(err)
	for _, m := range mounts {
		if slices.Contains(w.disks, m.Mountpoint) && !strings.HasPrefix(m.FSType, "fuse") {
			continue
		}
		if slices.ContainsFunc(w.scratch, func(dir string) bool { return containment.Within(dir, m.Mountpoint) }) {
			mountpoints = append(mountpoints, m.Mountpoint)
		}
	}
	return mountpoints
}

// Descriptors maps the /proc path of each of a process's descriptors to its target.
func Descriptors(pid int) map[string]string {
	targets := map[string]string{}
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // The pattern is valid.
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil {
			targets[link] = target
		}
	}
	return targets
}

// heldFiles lists the workspace's files that the daemon has open. It may keep
// directories and git's own files, as caches.
func heldFiles(workspace string, pid int) (held []string) {
	for link, target := range Descriptors(pid) {
		if !containment.Within(workspace, target) || strings.Contains(target, "/.git/") {
			continue
		}
		if info, err := os.Stat(link); err == nil && !info.IsDir() {
			held = append(held, target)
		}
	}
	return held
}

// process is the id of a live process that a world started.
type process int

// processesUnder finds the processes of the worlds at or below dir.
func processesUnder(dir string) (found []process) {
	paths, _ := filepath.Glob("/proc/[0-9]*") // The pattern is valid.
	for _, path := range paths {
		// A process that has exited, or is someone else's, reads as empty.
		environment, _ := os.ReadFile(path + "/environ")
		pid, err := strconv.Atoi(filepath.Base(path))
		if err == nil && bytes.Contains(environment, []byte(worldVariable+"="+dir+"/")) {
			found = append(found, process(pid))
		}
	}
	return found
}

func (p process) kill() { _ = unix.Kill(int(p), unix.SIGKILL) } // It may have just ended.

func (p process) String() string {
	arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", int(p))) // It may have just ended.
	return fmt.Sprintf("%d: %.100s", int(p), bytes.ReplaceAll(arguments, []byte{0}, []byte{' '}))
}
