package harness

import (
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

// RunWithDisks is [Run] for a test that calls [World.Disk]. Only root can mount
// a disk, so started by anyone else, the test has no subtests.
func RunWithDisks(t *testing.T, test func(w *World)) {
	t.Helper()
	if os.Geteuid() == 0 {
		Run(t, test)
	}
}

// Disk makes an empty "ext4" or "btrfs" file system that the user owns, and
// returns its mountpoint. It is unmounted after the daemon has gone. The test
// must run under [RunWithDisks], or [RunAs] "root". A btrfs needs 16 MiB.
//
// To put the workspace and the history on it:
//
//	disk := w.Disk("ext4", 200)
//	w.UseWorkspace(disk + "/ws")
//	w.Setenv("XDG_STATE_HOME", disk+"/state")
func (w *World) Disk(fsType string, mib int) string {
	w.Helper()
	mountpoint := w.ScratchIn(w.Dir)
	image := mountpoint + ".img"
	w.Must(os.WriteFile(image, nil, 0o600))
	w.Must(os.Truncate(image, int64(mib)<<20))
	switch fsType {
	case "ext4":
		// No blocks are reserved, so root and the user have the same room.
		w.asRoot("mkfs.ext4", "-q", "-m0", "-b4096", "-I256", image)
		// Without noauto_da_alloc, ext4 hides a missing fsync before a rename.
		w.mountImage(image, mountpoint, "loop,noauto_da_alloc")
		w.Must(os.Remove(mountpoint + "/lost+found"))
	case "btrfs":
		// Mixed block groups let a small disk be filled.
		w.asRoot("mkfs.btrfs", "-q", "--mixed", image)
		w.mountImage(image, mountpoint, "loop,user_subvol_rm_allowed")
	default:
		w.Fatalf("no disk of type %q: use ext4 or btrfs", fsType)
	}
	w.Must(os.Chown(mountpoint, w.UID, w.GID))
	return mountpoint
}

// AfterPowerCut returns the mountpoint of what an ext4 [World.Disk] would hold if
// the power failed now: a copy of the device, without what is only in the
// kernel's caches. Nothing may be writing to the disk.
func (w *World) AfterPowerCut(disk string) string {
	w.Helper()
	mountpoint := w.ScratchIn(w.Dir)
	w.asRoot("cp", disk+".img", mountpoint+".img")
	w.mountImage(mountpoint+".img", mountpoint, "loop")
	return mountpoint
}

func (w *World) mountImage(image, mountpoint, options string) {
	w.Helper()
	w.asRoot("mount", "-o", options, image, mountpoint)
	w.disks = append(w.disks, mountpoint)
}

// asRoot runs a program as the test process's own user.
func (w *World) asRoot(program string, args ...string) {
	w.Helper()
	if os.Geteuid() != 0 {
		w.Fatal("only root can mount a disk: run this test with harness.RunWithDisks")
	}
	cmd := exec.Command(program, args...)
	if out, err := cmd.CombinedOutput(); err != nil {
		w.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

// unmountDisks goes from last to first, because a disk may be mounted on another.
// Each loop device frees itself.
func (w *World) unmountDisks() {
	for i := len(w.disks) - 1; i >= 0; i-- {
		w.Must(unix.Unmount(w.disks[i], unix.MNT_DETACH))
	}
}
