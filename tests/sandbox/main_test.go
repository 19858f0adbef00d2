package sandbox

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A guard is what a command runs under.
type guard string

const (
	bare       guard = "bare"
	namespaces guard = "namespaces"
	landlock   guard = "landlock"
)

// guards lists what each test runs under. Only root can forbid namespaces without
// no_new_privs, which the daemon rightly takes for another sandbox.
func guards() []guard {
	if os.Geteuid() != 0 {
		return []guard{bare, namespaces}
	}
	return []guard{bare, namespaces, landlock}
}

// prefix goes before a command in a script.
func (g guard) prefix(flags string) string {
	if g == bare {
		return ""
	}
	return "guardfs run " + flags + " -- "
}

// start starts a command on a machine that gives it this guard.
func (g guard) start(w *harness.World, cmd *exec.Cmd) *harness.Process {
	if g != landlock {
		return w.Start(cmd)
	}
	started := make(chan *harness.Process, 1)
	go func() {
		defer close(started)
		// Never unlocked, so the thread and its filter end with the goroutine.
		runtime.LockOSThread()
		w.Must(forbidNamespaces())
		started <- w.Start(cmd)
	}()
	p := <-started
	if p == nil {
		w.FailNow()
	}
	return p
}

func (g guard) sh(w *harness.World, script string) harness.Result {
	w.Helper()
	return g.start(w, w.Command("bash", "-ec", script)).Wait()
}

// forbidNamespaces filters the calling thread and its children as a container
// runtime does.
func forbidNamespaces() error {
	const (
		load, equals, has = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JSET
		number, flags     = 0, 16 // offsets in struct seccomp_data
	)
	filter := []unix.SockFilter{
		{Code: load, K: number},
		{Code: equals, K: unix.SYS_CLONE3, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: equals, K: unix.SYS_CLONE, Jt: 1},
		{Code: equals, K: unix.SYS_UNSHARE, Jf: 3},
		{Code: load, K: flags},
		{Code: has, K: unix.CLONE_NEWUSER | unix.CLONE_NEWNS, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

// step runs a subtest that shares the world.
func step(w *harness.World, name string, test func(w *harness.World)) {
	w.Run(name, func(t *testing.T) {
		shared := *w
		shared.T = t
		test(&shared)
	})
}

// install puts a script where every command can run it, as $BIN/name.
func install(w *harness.World, name, script string) {
	w.Setenv("BIN", w.Dir+"/bin")
	w.Write(w.Dir+"/bin/"+name, script)
	w.Must(os.Chmod(w.Dir+"/bin/"+name, 0o755))
}

func python(program string) string { return "python3 -ISc " + harness.Quote(program) }

// useTemplate saves the workspace and $OUTSIDE, for restore to put back.
func useTemplate(w *harness.World) {
	w.Setenv("TEMPLATE", w.Mkdir(w.Dir+"/template"))
	w.Sh(`cp -a "$WORKSPACE" "$OUTSIDE" "$TEMPLATE"`).OK()
}

const restore = `find "$WORKSPACE" "$OUTSIDE" "$TMPDIR" -mindepth 1 -delete; cp -a "$TEMPLATE"/* "$TEMPLATE/.."
guardfs -C "$WORKSPACE" held discard > /dev/null
`
