package mount

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// helper mounts and unmounts for an ordinary user.
const helper = "fusermount3"

// helperCommand returns the helper's command for the mount of source at point.
// The helper runs unconfined, so no session may have put it there.
func helperCommand(source, point string, flags ...string) *exec.Cmd {
	for _, dir := range containment.SearchPath(os.Getenv("PATH"), source, point) {
		program, err := filepath.EvalSymlinks(filepath.Join(dir, helper))
		if err == nil && filepath.Base(program) == helper && installed(program) {
			return exec.Command(program, append(flags, "--", point)...)
		}
	}
	return &exec.Cmd{Err: errNoHelper}
}

// installed reports whether only root can have put a program there. $PATH may
// hold a writable root, and the real helper is root's anyway.
func installed(program string) bool {
	var st unix.Stat_t
	for path := program; path != "/"; path = filepath.Dir(path) {
		if unix.Lstat(path, &st) != nil || st.Uid != 0 || st.Mode&unix.S_IWOTH != 0 {
			return false
		}
	}
	return unix.Access(program, unix.X_OK) == nil
}

var errNoHelper = errors.New("no " + helper + " of root's is on $PATH: install the fuse3 package (sudo apt-get install fuse3), and start guardfs outside other sandboxes")

// attachByHelper has fusermount3 mount, and pass the descriptor back.
func attachByHelper(source, point string, options []string) (int, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), helper)
	cmd := helperCommand(source, point, "-o", strings.Join(options, ","))
	cmd.Env, cmd.ExtraFiles = []string{"_FUSE_COMMFD=3"}, []*os.File{theirs}
	err = runHelper(cmd)
	theirs.Close()
	if err != nil {
		return -1, err
	}
	fds, err := containment.Receive(pair[0], 1)
	if err != nil {
		return -1, errors.New(helper + " passed no descriptor: reinstall the fuse3 package")
	}
	return fds[0], nil
}

func runHelper(cmd *exec.Cmd) error {
	if cmd.Err != nil {
		return cmd.Err
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s failed (%w): %q", helper, err, strings.TrimSpace(string(output)))
	}
	return nil
}
