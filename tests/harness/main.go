package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// baseVariable hands the scratch directory to the process that runs the tests.
const baseVariable = "GUARDFS_TEST_BASE"

var (
	// base holds the binary and every world.
	base string
	// goroot is the Go installation, at a path that every test user can reach.
	goroot string
)

// Main builds guardfs, runs the tests and exits. The tests run in a child
// process, so that the scratch directory is removed even after a panic or Ctrl-C.
func Main(m *testing.M) {
	var status int
	var err error
	if base = os.Getenv(baseVariable); base == "" {
		status, err = supervise()
	} else if err = prepare(); err == nil {
		status = m.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "harness:", err)
		status = 1
	}
	os.Exit(status)
}

// Binary returns the path of the guardfs under test. It is also on each
// command's PATH.
func Binary() string { return filepath.Join(base, "bin", "guardfs") }

// Shared returns a path that outlives single tests, for something costly such
// as a build cache. It is not under a writable root.
func Shared(name string) string { return filepath.Join(base, "shared-"+name) }

func supervise() (status int, err error) {
	if base, err = os.MkdirTemp("/var/tmp", "guardfs-test-"); err != nil {
		return 0, err
	}
	defer func() {
		for _, p := range processesUnder(base) {
			p.kill()
		}
		err = errors.Join(err, removeTree(base))
	}()
	if err := errors.Join(os.Chmod(base, 0o755), build()); err != nil {
		return 0, err
	}

	// An interrupted run must still end its daemons, which are detached.
	interrupted, stop := signal.NotifyContext(context.Background(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP)
	defer stop()
	// Pdeathsig follows the thread that forked, not the process.
	runtime.LockOSThread()
	tests := exec.CommandContext(interrupted, "/proc/self/exe", os.Args[1:]...)
	tests.Env = append(os.Environ(), baseVariable+"="+base)
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	tests.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() == 0 {
		// Go also makes every mount in the new namespace private.
		tests.SysProcAttr.Unshareflags = unix.CLONE_NEWNS
	}
	if err := tests.Run(); tests.ProcessState == nil {
		return 0, fmt.Errorf("start the tests: %w", err)
	}
	return tests.ProcessState.ExitCode(), nil
}

func build() error {
	cmd := exec.Command("go", "build", "-o", Binary(), "guardfs/cmd/guardfs")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if os.Getenv("GUARDFS_TEST_RACE") != "" {
		cmd = exec.Command("go", "build", "-race", "-o", Binary(), "guardfs/cmd/guardfs")
	}
	if given := os.Getenv("GUARDFS_TEST_BINARY"); given != "" {
		cmd = exec.Command("install", "-D", given, Binary())
	}
	unix.Umask(0o022)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

func prepare() error {
	out, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return fmt.Errorf("go env GOROOT: %w", err)
	}
	goroot = strings.TrimSpace(string(out))
	if os.Geteuid() != 0 {
		return nil
	}
	if err := openFUSEToAll(); err != nil {
		return fmt.Errorf("give the ordinary user a /dev/fuse: %w", err)
	}
	if err := exposeGo(); err != nil {
		return fmt.Errorf("give the ordinary user a Go toolchain: %w", err)
	}
	// As under systemd, so that a mount that escapes from a sandbox shows here.
	return unix.Mount("", "/", "", unix.MS_SHARED|unix.MS_REC, "")
}

// openFUSEToAll covers /dev/fuse, in this namespace only, with a 0666 node.
func openFUSEToAll() error {
	var device unix.Stat_t
	if err := unix.Stat("/dev/fuse", &device); err != nil {
		return err
	}
	dir := filepath.Join(base, "dev")
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	// /var/tmp may be mounted nodev.
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	node := filepath.Join(dir, "fuse")
	if err := unix.Mknod(node, unix.S_IFCHR, int(device.Rdev)); err != nil {
		return err
	}
	return errors.Join(os.Chmod(node, 0o666), unix.Mount(node, "/dev/fuse", "", unix.MS_BIND, ""))
}

// exposeGo binds GOROOT, which may lie in root's home, into the scratch directory.
func exposeGo() error {
	installed := goroot
	goroot = filepath.Join(base, "go")
	if err := os.Mkdir(goroot, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(installed, goroot, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	return unix.Mount("", goroot, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
}

// removeTree also removes what a test or the Go tool made read-only.
func removeTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	return errors.Join(exec.Command("chmod", "-R", "u+rwX", dir).Run(), os.RemoveAll(dir))
}
