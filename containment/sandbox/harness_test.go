package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// self is a copy of the test binary that any user can run. With "as ROLE" it
// plays guardfs, a FUSE daemon, or a program that tries one system call.
var self string

const ordinaryID = 4242

func TestMain(m *testing.M) {
	Main()
	if len(os.Args) > 2 && os.Args[1] == "as" {
		if err := play(os.Args[2], os.Args[3:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	dir := must(os.MkdirTemp("", "sandbox-bin-"))
	self = filepath.Join(dir, "self")
	check(os.Chmod(dir, 0o755))
	check(os.WriteFile(self, must(os.ReadFile("/proc/self/exe")), 0o755))
	status := m.Run()
	check(os.RemoveAll(dir))
	os.Exit(status)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func play(role string, args []string) error {
	switch role {
	case "run":
		var s Spec
		check(json.Unmarshal([]byte(os.Getenv("SPEC")), &s))
		s.Args, s.Env, s.Dir = args, os.Environ(), must(os.Getwd())
		status, err := Run(s)
		if err != nil {
			fmt.Fprintln(os.Stderr, "guardfs:", err)
		}
		os.Exit(status)
	case "probe":
		support, err := Probe()
		fmt.Println(support.Backend, len(support.Limits) > 0, support.Reason != "")
		return err
	case "deny":
		return execDenying(args[0], args[1:])
	case "fuse":
		options := fuse.MountOptions{Name: "guardfs", DirectMount: true}
		if os.Geteuid() == 0 {
			options.Options = []string{"user_id=" + args[2], "group_id=" + args[2]}
		}
		// The mount may be another user's, so this process cannot wait for it by using it.
		server := must(fuse.NewServer(gofuse.NewNodeFS(must(gofuse.NewLoopbackRoot(args[0])), &gofuse.Options{}), args[1], &options))
		go server.Serve()
		fmt.Println("ready")
		_, _ = os.Stdin.Read(make([]byte, 1))
		return server.Unmount()
	case "dial":
		_, err := net.DialTimeout(args[0], args[1], time.Second)
		return err
	case "loopback":
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		return play("dial", []string{"tcp", listener.Addr().String()})
	case "ioctl":
		// On a descriptor that is no terminal the kernel says ENOTTY, and nothing is typed.
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, 0, uintptr(must(strconv.ParseUint(args[0], 0, 64))), uintptr(unsafe.Pointer(new(byte))))
		if errno != unix.ENOTTY {
			return errno
		}
	case "keyring":
		_, err := unix.KeyctlGetKeyringID(unix.KEY_SPEC_THREAD_KEYRING, true)
		return err
	case "shm":
		_, err := unix.SysvShmAttach(must(strconv.Atoi(args[0])), 0, 0)
		return err
	case "count":
		signals := make(chan os.Signal, 16)
		signal.Notify(signals, unix.SIGINT, unix.SIGTERM, unix.SIGUSR1)
		fmt.Println("ready")
		first := <-signals
		time.Sleep(300 * time.Millisecond)
		fmt.Println(first, "x", 1+len(signals))
	}
	return nil
}

// execDenying runs args on what seems a stricter machine.
func execDenying(what string, args []string) error {
	runtime.LockOSThread()
	allow := verdict(unix.SECCOMP_RET_ALLOW)
	p := load(dataNumber)
	if strings.Contains(what, "userns") {
		flags := append(load(dataArg0), unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: unix.CLONE_NEWUSER})
		p = p.when(append(flags.when(allow, 0), refuse(unix.EPERM)...), unix.SYS_CLONE, unix.SYS_UNSHARE)
	}
	if strings.Contains(what, "mount") { // as AppArmor does on Ubuntu 24.04
		p = p.when(refuse(unix.EACCES), unix.SYS_MOUNT)
	}
	if strings.Contains(what, "landlock") {
		p = p.when(refuse(unix.ENOSYS), unix.SYS_LANDLOCK_CREATE_RULESET)
	}
	check(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	check(append(p, allow...).install())
	return syscall.Exec(args[0], args, os.Environ())
}

// world is a scratch machine: a workspace and a runtime directory below a
// writable temp directory, a home, and decoys. A plain directory stands in for
// the mount, so a write through it is easy to tell from one to the real directory.
type world struct {
	*testing.T
	base string
	uid  int
	deny string
	spec Spec
}

func newWorld(t *testing.T, uid int, deny string) *world {
	base := must(filepath.EvalSymlinks(must(os.MkdirTemp("", "sandbox-"))))
	t.Cleanup(func() { check(os.RemoveAll(base)) })
	w := &world{T: t, base: base, uid: uid, deny: deny}
	w.spec = Spec{
		Workspaces: []Workspace{{Dir: w.path("tmp/up/ws"), Mount: w.path("tmp/run/mnt"), Socket: w.path("tmp/run/sock")}},
		Mode:       containment.WorkspaceWrite,
		Writable:   w.paths("tmp", "root"), Runtime: w.path("tmp/run"),
	}
	w.write("real", "tmp/up/ws/file", "tmp/up/ws/sub/file")
	w.write("mirror", "tmp/run/mnt/file", "tmp/run/mnt/sub/file")
	w.write("decoy", "out/file", "root/file", "root-sibling/file", "home/.profile", "tmp/run/other/file")
	w.listen(w.spec.Workspaces[0].Socket)
	return w
}

func forUsers(t *testing.T, deny string, test func(w *world)) {
	users := map[string]int{"user": os.Geteuid()}
	if os.Geteuid() == 0 {
		users = map[string]int{"root": 0, "user": ordinaryID}
	}
	for name, uid := range users {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t, uid, deny))
		})
	}
}

// withNamespaces runs a test as root and as an ordinary user.
func withNamespaces(t *testing.T, test func(w *world)) { forUsers(t, "", test) }

func withLandlock(t *testing.T, test func(w *world)) { forUsers(t, "userns", test) }

func withBoth(t *testing.T, test func(w *world)) {
	t.Run("namespaces", func(t *testing.T) { withNamespaces(t, test) })
	t.Run("landlock", func(t *testing.T) { withLandlock(t, test) })
}

func (w *world) path(name string) string { return w.base + "/" + name }

func (w *world) paths(names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, w.path(name))
	}
	return paths
}

func (w *world) write(content string, names ...string) {
	for _, path := range w.paths(names...) {
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, []byte(content+"\n"), 0o644))
	}
	w.own()
}

func (w *world) own() {
	if w.uid != os.Geteuid() {
		check(filepath.WalkDir(w.base, func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, w.uid, w.uid) }))
	}
}

func (w *world) listen(path string) {
	listener := must(net.Listen("unix", path))
	w.Cleanup(func() { listener.Close() })
	w.own()
}

// command prepares a shell script outside the sandbox. In it, $RUN is
// `guardfs run --`, $SELF plays a role and $B is the world's directory.
func (w *world) command(script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	w.Cleanup(cancel)
	run := self + " as run"
	if w.deny != "" {
		run = self + " as deny " + w.deny + " " + run
	}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	cmd.Dir, cmd.WaitDelay = w.spec.Workspaces[0].Dir, 2*time.Second
	cmd.Env = []string{
		"PATH=/usr/bin:/bin", "LC_ALL=C", "HOME=" + w.path("home"), "TMPDIR=" + w.path("tmp"), "B=" + w.base,
		"RUN=" + run, "SELF=" + self + " as", "SPEC=" + string(must(json.Marshal(w.spec))),
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if w.uid != os.Geteuid() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(w.uid), Gid: uint32(w.uid)}
	}
	return cmd
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// inside wraps a script so that it runs in the sandbox.
func inside(script string) string { return "$RUN sh -ec " + shellQuote(script) }

func (w *world) run(script string) (string, int) {
	cmd := w.command(script)
	output, _ := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), cmd.ProcessState.ExitCode()
}

// prints checks that a script succeeds with this output.
func (w *world) prints(script, want string) {
	w.Helper()
	if got, status := w.run(script); got != want || status != 0 {
		w.Errorf("%s\nstatus %d, printed %q, want %q", script, status, got, want)
	}
}

// refuses checks that each script starts in the sandbox, and fails there.
func (w *world) refuses(scripts ...string) {
	w.Helper()
	for _, script := range scripts {
		if got, status := w.run(inside("echo started; " + script)); status == 0 || !strings.HasPrefix(got, "started") {
			w.Errorf("%s\nstatus %d, printed %q, want a refusal", script, status, got)
		}
	}
}

// confines is refuses, and then shows that each script works outside.
func (w *world) confines(scripts ...string) {
	w.Helper()
	w.refuses(scripts...)
	for _, script := range scripts {
		if got, status := w.run("set -e; " + script); status != 0 {
			w.Errorf("%s\nfails outside the sandbox too: %s", script, got)
		}
	}
}

func (w *world) holds(name, want string) {
	w.Helper()
	if got, err := os.ReadFile(w.path(name)); strings.TrimSpace(string(got)) != want {
		w.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (w *world) eventually(what string, done func() bool) {
	w.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting for %s", what)
		}
	}
}
