package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// workDir is one measuring user's part of the work directory. It is locked
// while it is open.
type workDir struct {
	*os.File
	dir   string
	owner account
}

func createWorkDir(top string, owner account) (*workDir, error) {
	unix.Umask(0o022)
	if err := os.MkdirAll(top, 0o755); err != nil {
		return nil, err
	}
	// Programs are run from here, and the default name is easy to guess.
	var st unix.Stat_t
	if err := unix.Lstat(top, &st); err != nil {
		return nil, err
	}
	if int(st.Uid) != os.Getuid() || st.Mode&0o022 != 0 {
		return nil, fmt.Errorf("%q is not a directory that only you can write; choose another with -work", top)
	}
	for _, name := range []string{"bin", "dev", "inputs", "home", "run", "slots"} {
		if err := os.MkdirAll(filepath.Join(top, strconv.Itoa(owner.uid), name), 0o755); err != nil {
			return nil, err
		}
	}
	w, err := openWorkDir(top, owner)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"home", "run", "slots"} {
		err = errors.Join(err, os.Chown(w.path(name), owner.uid, owner.gid), os.Chmod(w.path(name), 0o700))
	}
	return w, errors.Join(err, spreadChildren(w.path("slots")))
}

func openWorkDir(top string, owner account) (*workDir, error) {
	dir, err := filepath.EvalSymlinks(filepath.Join(top, strconv.Itoa(owner.uid)))
	if err != nil {
		return nil, fmt.Errorf("%w; choose a -work directory that user %d can reach", err, owner.uid)
	}
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		file.Close()
		return nil, fmt.Errorf("another benchmark is using %q; wait for it to end", top)
	}
	return &workDir{File: file, dir: dir, owner: owner}, nil
}

func (w *workDir) path(name string) string { return filepath.Join(w.dir, name) }
func (w *workDir) bench() string           { return w.path("bin/bench") }
func (w *workDir) guardfs() string         { return w.path("bin/guardfs") }
func (w *workDir) input(in input) string   { return w.path("inputs/" + in.name) }

// environment leaves the invoking user's settings out of the measurement.
func (w *workDir) environment() []string {
	return []string{
		"PATH=" + w.path("bin") + ":" + os.Getenv("PATH"),
		"HOME=" + w.path("home"),
		"XDG_RUNTIME_DIR=" + w.path("run"),
		"LC_ALL=C",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=bench", "GIT_COMMITTER_NAME=bench", "EMAIL=bench@example.invalid",
	}
}

// install copies both programs to where the measuring user can reach them, and
// where a rebuild does not replace them in the middle of a run.
func (w *workDir) install(ctx context.Context, guardfs string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if _, err := output(command(ctx, "install", self, w.bench())); err != nil {
		return err
	}
	if _, err := output(command(ctx, "install", guardfs, w.guardfs())); err != nil {
		return fmt.Errorf("%w; use scripts/bench, or name the binary with -guardfs", err)
	}
	return nil
}

// spreadChildren does `chattr +T`: ext4 then puts each new subdirectory in the
// block groups that hold the fewest directories.
func spreadChildren(dir string) error {
	const topDirFlag = 0x20000
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	fd := int(file.Fd())
	var fs unix.Statfs_t
	if err := unix.Fstatfs(fd, &fs); err != nil || fs.Type != unix.EXT4_SUPER_MAGIC {
		return err
	}
	flags, err := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
	if err != nil {
		return err
	}
	return unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, int(flags|topDirFlag))
}

// newSlot makes the directory for all that one visit writes.
//
// ext4 without a journal steps over each inode freed in the last minutes, so
// creating files where a tree was just removed can be slower. A slot
// gets block groups of its own (see spreadChildren), and stays behind, empty,
// to keep later slots away from them.
func (w *workDir) newSlot() (string, error) {
	slot, err := os.MkdirTemp(w.path("slots"), "")
	if err != nil {
		return "", err
	}
	for _, name := range []string{"tree", "mount", "home", "cache", "tmp", "state", "lower", "overlay"} {
		err = errors.Join(err, os.Mkdir(filepath.Join(slot, name), 0o755))
	}
	return slot, err
}

func emptySlot(slot string) error {
	entries, err := os.ReadDir(slot)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(slot, entry.Name())))
	}
	return err
}

// sweep removes the mounts of a run that was killed, and the slots whose inodes
// ext4 no longer avoids.
func (w *workDir) sweep(ctx context.Context) error {
	const avoidedFor = 6 * time.Minute
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(w.path("slots")))
	if err != nil {
		return err
	}
	for _, m := range mounts {
		if err := detach(ctx, m.Mountpoint); err != nil {
			return err
		}
	}
	slots, err := os.ReadDir(w.path("slots"))
	for _, slot := range slots {
		if info, statErr := slot.Info(); statErr == nil && time.Since(info.ModTime()) > avoidedFor {
			err = errors.Join(err, os.RemoveAll(w.path("slots/"+slot.Name())))
		}
	}
	return err
}
