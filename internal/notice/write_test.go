package notice

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tell delivers a line to a process whose stderr is fd, and checks that the
// descriptor's flags are as they were.
func tell(t *testing.T, fd int, workspace string) {
	t.Helper()
	stderr := os.NewFile(uintptr(must(unix.Dup(fd))), "stderr")
	defer stderr.Close()
	cmd := exec.Command("sleep", "60")
	cmd.Stderr = stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }()
	before := must(unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0))
	// Not Write, whose timeout would hide a delivery that blocks.
	deliver(cmd.Process.Pid, []byte("line\n"), workspace)
	if after := must(unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)); after != before {
		t.Errorf("the flags went from %#x to %#x", before, after)
	}
}

func open(t *testing.T, path string, flags int) int {
	fd := must(unix.Open(path, flags|unix.O_CLOEXEC|unix.O_NOCTTY, 0o600))
	t.Cleanup(func() { unix.Close(fd) })
	return fd
}

// drain returns what arrives on fd until it has been quiet for a moment.
func drain(fd int) string {
	var text []byte
	buf := make([]byte, 1<<16)
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 100)
		if err == nil && ready == 0 {
			return string(text)
		} else if err == nil {
			text = append(text, buf[:must(unix.Read(fd, buf))]...)
		}
	}
}

func pty(t *testing.T) (master, slave int) {
	master = open(t, "/dev/ptmx", unix.O_RDWR)
	must(0, unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0))
	return master, open(t, "/dev/pts/"+strconv.Itoa(int(must(unix.IoctlGetUint32(master, unix.TIOCGPTN)))), unix.O_RDWR)
}

func pipe(t *testing.T) (reader, writer int) {
	var fds [2]int
	must(0, unix.Pipe2(fds[:], unix.O_CLOEXEC))
	t.Cleanup(func() { unix.Close(fds[0]); unix.Close(fds[1]) })
	return fds[0], fds[1]
}

func socket(t *testing.T) (reader, writer int) {
	fds := must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
	t.Cleanup(func() { unix.Close(fds[0]); unix.Close(fds[1]) })
	return fds[0], fds[1]
}

func TestStreamsGetTheLineUnlessFull(t *testing.T) {
	for name, ends := range map[string]func(*testing.T) (int, int){"pipe": pipe, "socket": socket, "terminal": pty} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			reader, writer := ends(t)
			tell(t, writer, "/nowhere")
			if got := strings.ReplaceAll(drain(reader), "\r", ""); got != "line\n" {
				t.Errorf("got %q", got)
			}

			if name == "terminal" {
				must(0, unix.IoctlSetInt(writer, unix.TCXONC, unix.TCOOFF))
			}
			must(0, unix.SetNonblock(writer, true))
			for err := error(nil); err == nil; {
				_, err = unix.Write(writer, make([]byte, 4096))
			}
			must(0, unix.SetNonblock(writer, false))
			tell(t, writer, "/nowhere")
			if strings.Contains(drain(reader), "line") {
				t.Error("a full stream took the line")
			}
		})
	}
}

func TestTerminalsThatAreLeftAlone(t *testing.T) {
	master, slave := pty(t)
	tell(t, master, "/nowhere")
	if typed := drain(slave); typed != "" {
		t.Errorf("%q arrived as keystrokes", typed)
	}
	modes := must(unix.IoctlGetTermios(slave, unix.TCGETS))
	modes.Lflag &^= unix.ICANON
	must(0, unix.IoctlSetTermios(slave, unix.TCSETS, modes))
	tell(t, slave, "/nowhere")
	if drawn := drain(master); drawn != "" {
		t.Errorf("%q was drawn over a full-screen program", drawn)
	}
}

func TestFiles(t *testing.T) {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	workspace := dir + "/ws"
	must(0, os.Mkdir(workspace, 0o700))
	for name, want := range map[string]string{"ws.log": "one\nline\ntwo\n", "ws/log": "one\ntwo\n", "linked": "one\ntwo\n"} {
		fd := open(t, dir+"/"+name, unix.O_WRONLY|unix.O_CREAT)
		if name == "linked" {
			must(0, os.Link(dir+"/linked", workspace+"/linked"))
		}
		must(unix.Write(fd, []byte("one\n")))
		tell(t, fd, workspace)
		must(unix.Write(fd, []byte("two\n")))
		if got := string(must(os.ReadFile(dir + "/" + name))); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func TestKernelInterfacesAreLeftAlone(t *testing.T) {
	before := string(must(os.ReadFile("/proc/self/comm")))
	tell(t, open(t, "/proc/self/comm", unix.O_WRONLY), "/nowhere")
	if after := string(must(os.ReadFile("/proc/self/comm"))); after != before {
		t.Errorf("the line renamed the process to %q", after)
	}
}

func TestWriteEndsTheLine(t *testing.T) {
	reader, writer := pipe(t)
	cmd := exec.Command("sleep", "60")
	stderr := os.NewFile(uintptr(must(unix.Dup(writer))), "stderr")
	defer stderr.Close()
	cmd.Stderr = stderr
	must(0, cmd.Start())
	defer func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }()
	Write(cmd.Process.Pid, "one", "/nowhere")
	got := drain(reader)
	Write(cmd.Process.Pid, "two\n", "/nowhere")
	if got += drain(reader); got != "one\ntwo\n" {
		t.Errorf("got %q", got)
	}
}
