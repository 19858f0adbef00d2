package main

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

type account struct{ uid, gid int }

func currentUser() account { return account{os.Getuid(), os.Getgid()} }

func measuringUser(keepRoot bool) (account, error) {
	if os.Getuid() != 0 || keepRoot {
		return currentUser(), nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return account{}, fmt.Errorf("%w; run as an ordinary user, or pass -root", err)
	}
	uid, err := strconv.Atoi(nobody.Uid)
	if err != nil {
		return account{}, err
	}
	gid, err := strconv.Atoi(nobody.Gid)
	return account{uid, gid}, err
}

// exec replaces this process with a command that runs as the account.
func (a account) exec(work *workDir, argv []string) error {
	// A new mount namespace belongs to one thread, which must be the one to exec.
	runtime.LockOSThread()
	if a != currentUser() {
		if err := shareFuseDevice(work.path("dev")); err != nil {
			return fmt.Errorf("giving nobody a /dev/fuse: %w; run as an ordinary user, or pass -root", err)
		}
		if err := syscall.Setgroups(nil); err != nil {
			return err
		}
		if err := syscall.Setgid(a.gid); err != nil {
			return err
		}
		if err := syscall.Setuid(a.uid); err != nil {
			return err
		}
	}
	if err := os.Chdir(work.dir); err != nil {
		return fmt.Errorf("%w; choose a -work directory that user %d can reach", err, a.uid)
	}
	return syscall.Exec(argv[0], argv, work.environment())
}

// shareFuseDevice covers /dev/fuse with a node that anyone may open, in a new
// mount namespace. The machine's own node keeps its mode.
func shareFuseDevice(dir string) error {
	var device unix.Stat_t
	if err := unix.Stat("/dev/fuse", &device); err != nil {
		return err
	}
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=0700"); err != nil {
		return err
	}
	node := filepath.Join(dir, "fuse")
	if err := unix.Mknod(node, unix.S_IFCHR, int(device.Rdev)); err != nil {
		return err
	}
	if err := unix.Chmod(node, 0o666); err != nil {
		return err
	}
	return unix.Mount(node, "/dev/fuse", "", unix.MS_BIND, "")
}
