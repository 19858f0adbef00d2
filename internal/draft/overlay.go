package draft

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/containment/sandbox"
	"guardfs/internal/draft/snapshot"
)

// An ordinary user may mount only in a user namespace, which a process with
// threads cannot enter. So a helper mounts, passes the descriptors back and exits.

const (
	helperName = "guardfs-draft"
	// helperSocket is the helper's descriptor after the standard three.
	helperSocket = 3
	// bytesPerFile sets how many files fit in a draft. The kernel takes about
	// half of that for each, beyond the content.
	bytesPerFile = 2048
)

// overlay is the descriptors that keep a draft alive.
type overlay [4]int

const (
	viewFD    = iota // the merged directory
	storageFD        // what holds the layers
	viewTap          // the overlayfs's context, for fsconfig(2)
	memoryTap        // the tmpfs's, if there is one
)

// The directories in a draft's storage.
const baseDir, upperDir, workDir = "base", "upper", "work"

// unfitStatus is the helper's if the storage is to blame.
const unfitStatus = 3

// unfit is a failure that another storage may not have.
type unfit struct{ error }

// mountOverlay returns an overlay on the directory at path, which must be lower. The
// layers are in the directory storage, or for "" in a new tmpfs of that size.
func mountOverlay(path string, lower int, storage string, limit int64) (o overlay, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return o, err
	}
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), helperName)
	var st unix.Stat_t
	err = unix.Fstat(lower, &st)
	cmd := exec.Cmd{
		Path: "/proc/self/exe", Args: []string{helperName, path, identity(&st), storage, strconv.FormatInt(limit, 10)},
		ExtraFiles: []*os.File{theirs}, SysProcAttr: sandbox.MountingAttributes(),
	}
	var said []byte
	if err == nil {
		said, err = cmd.CombinedOutput()
	}
	theirs.Close()
	switch complaint := errors.New(strings.TrimSpace(string(said))); {
	case cmd.ProcessState.ExitCode() == unfitStatus:
		return o, unfit{complaint}
	case len(said) > 0:
		return o, complaint
	case err != nil:
		return o, fmt.Errorf("no user namespace can be made (%w)", err)
	}
	fds, err := containment.Receive(pair[0], len(o))
	copy(o[:], fds)
	return o, err
}

func identity(st *unix.Stat_t) string { return fmt.Sprint(st.Dev, ":", st.Ino) }

// Main never returns if this process is the helper. Call it first in main.
func Main() {
	if os.Args[0] != helperName || len(os.Args) != 5 {
		return
	}
	runtime.LockOSThread()
	limit, _ := strconv.ParseInt(os.Args[4], 10, 64)
	o, err := assemble(os.Args[1], os.Args[2], os.Args[3], limit)
	if err == nil {
		err = unix.Sendmsg(helperSocket, []byte{0}, unix.UnixRights(o[:]...), nil, 0)
	}
	if err != nil {
		if fmt.Println(err); errors.As(err, new(unfit)) {
			os.Exit(unfitStatus)
		}
		os.Exit(1)
	}
	os.Exit(0)
}

// assemble runs in the helper's own mount namespace.
func assemble(path, want, storage string, limit int64) (o overlay, err error) {
	lower, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY, 0)
	var top unix.Stat_t
	if err != nil || unix.Fstat(lower, &top) != nil || identity(&top) != want {
		return o, errors.New("the workspace has been moved")
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return o, fmt.Errorf("nothing may be mounted in a user namespace (%w)", err)
	}
	// With it, root's overlay would tie each copy to a real inode, which may be renamed.
	if err := sandbox.Relinquish(unix.CAP_DAC_READ_SEARCH); err != nil {
		return o, err
	}

	if storage == "" {
		var memory int
		if o[memoryTap], memory, err = mountFS("tmpfs", append(sized(limit, limit/bytesPerFile), "mode=700")...); err != nil {
			return o, err
		}
		// Before Linux 6.15 a layer must be attached somewhere.
		storage = "/dev"
		if err := unix.MoveMount(memory, "", unix.AT_FDCWD, storage, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
			return o, fmt.Errorf("a tmpfs cannot be attached (%w)", err)
		}
	}
	if o[storageFD], err = unix.Open(storage, unix.O_PATH|unix.O_DIRECTORY, 0); err == nil {
		err = errors.Join(unix.Fchdir(o[storageFD]), makeLayers(lower))
	}
	if err == nil {
		// xino keeps the inode numbers, so that git's index holds in the draft.
		o[viewTap], o[viewFD], err = mountFS("overlay", "userxattr", "xino=on", "index=off",
			"lowerdir="+baseDir+":"+containment.ProcPath(lower), "upperdir="+upperDir, "workdir="+workDir)
	}
	if err != nil {
		return o, unfit{err}
	}
	_ = unix.Chmod(workDir+"/work", 0o700) // the kernel's mode would stop its owner's rm -r
	return o, nil
}

// makeLayers makes them in the current directory, unless they are there.
func makeLayers(lower int) error {
	if err := unix.Mkdir(upperDir, 0o700); err == unix.EEXIST {
		return nil
	} else if err := errors.Join(err, unix.Mkdir(baseDir, 0o700), unix.Mkdir(workDir, 0o700)); err != nil {
		return err
	}
	if err := unix.Setxattr(workDir, "user.guardfs", nil, 0); err != nil {
		return fmt.Errorf("it takes no extended attributes (%w)", err)
	}
	upper, err := unix.Open(upperDir, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	// The top of an overlay has the attributes of the upper directory.
	return snapshot.Resemble(upper, lower)
}

func sized(bytes, files int64) []string {
	return []string{fmt.Sprint("size=", bytes), fmt.Sprint("nr_inodes=", files)}
}

func mountFS(kind string, options ...string) (context, mount int, err error) {
	if context, err = unix.Fsopen(kind, 0); err == nil {
		err = configure(context, options)
	}
	if err == nil {
		err = unix.FsconfigCreate(context)
	}
	if err == nil {
		mount, err = unix.Fsmount(context, 0, unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOSUID)
	}
	if err != nil {
		return -1, -1, fmt.Errorf("the kernel mounts no %s there (%w)", kind, err)
	}
	return context, mount, nil
}

func configure(context int, options []string) (err error) {
	for _, option := range options {
		if key, value, ok := strings.Cut(option, "="); ok {
			err = unix.FsconfigSetString(context, key, value)
		} else {
			err = unix.FsconfigSetFlag(context, key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
