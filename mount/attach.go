package mount

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

const device = "/dev/fuse"

// Check reports what this machine lacks for a mount, and the fix.
func Check() error {
	fd, err := unix.Open(device, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err == nil {
		unix.Close(fd)
	}
	switch {
	case err == unix.ENOENT:
		return errors.New(device + " does not exist: load FUSE (sudo modprobe fuse), or start the container with --device " + device)
	case err != nil:
		return fmt.Errorf("%s cannot be opened (%w): allow it with sudo chmod 0666 %[1]s, or start the container with --device %[1]s", device, err)
	case os.Geteuid() == 0:
		return nil
	}
	if _, err := exec.LookPath(helper); err != nil {
		return errNoHelper
	}
	return nil
}

// attach mounts a new connection at point, and returns its descriptor.
func attach(source, point string, opts Options) (int, error) {
	fsType := containment.MountType(opts.Draft)
	options := []string{fmt.Sprint("max_read=", maxRead)}
	if opts.AllowOther {
		options = append(options, "allow_other", "default_permissions")
	}
	if os.Geteuid() != 0 {
		escaped := strings.NewReplacer(`\`, `\\`, `,`, `\,`).Replace(source)
		return attachByHelper(source, point, append(options, "noatime", "subtype="+strings.TrimPrefix(fsType, "fuse."), "fsname="+escaped))
	}
	fd, err := unix.Open(device, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, fmt.Errorf("cannot open %s (%w): in a container, start it with --device %[1]s", device, err)
	}
	options = append(options, fmt.Sprintf("fd=%d,rootmode=%o,user_id=0,group_id=%d", fd, unix.S_IFDIR, os.Getegid()))
	if err := unix.Mount(source, point, fsType, unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOATIME, strings.Join(options, ",")); err != nil {
		unix.Close(fd)
		return -1, fmt.Errorf("cannot mount at %q (%w): root needs CAP_SYS_ADMIN, and a container --cap-add SYS_ADMIN", point, err)
	}
	return fd, nil
}

// Unmount detaches the mount of the workspace source at point, alive or dead.
// Processes that are using it keep it until they stop.
func Unmount(source, point string) error {
	if os.Geteuid() != 0 {
		return runHelper(helperCommand(source, point, "-u", "-z"))
	}
	if err := unix.Unmount(point, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW); err != nil {
		return &os.PathError{Op: "unmount", Path: point, Err: err}
	}
	return nil
}
