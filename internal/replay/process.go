package replay

import (
	"cmp"
	"context"
	"encoding/gob"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

const processName = "guardfs-replayer"

// request asks the process for one call. The answer is whether it succeeded.
type request struct {
	Op              Op
	IsDir           bool
	Point, Offstage string
	From, To        path
}

// path is a name in a directory below the mountpoint.
type path struct{ Dir, Name string }

// process is a running replayer.
type process struct {
	cmd      *exec.Cmd
	requests *gob.Encoder
	answers  *gob.Decoder
}

// startProcess starts a replayer, which is killed when ctx ends.
func startProcess(ctx context.Context) (*process, error) {
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args, cmd.Dir, cmd.Stderr = []string{processName}, "/", os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		in.Close()
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &process{cmd: cmd, requests: gob.NewEncoder(in), answers: gob.NewDecoder(out)}, nil
}

func (p *process) ask(r request) (ok bool, err error) {
	if err = p.requests.Encode(r); err == nil {
		err = p.answers.Decode(&ok)
	}
	return ok, err
}

// kill returns once the process can make no call. It keeps its id from any other until it is reaped.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	for err := error(unix.EINTR); err == unix.EINTR; {
		err = unix.Waitid(unix.P_PID, p.cmd.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
	}
}

func (p *process) reap() { _ = p.cmd.Wait() } // it was killed

// The mount knows the replayer by its main thread, whose id is the process's.
func init() {
	if os.Args[0] == processName {
		runtime.LockOSThread()
	}
}

// Main never returns if this process is a replayer.
func Main() {
	if os.Args[0] != processName {
		return
	}
	signal.Ignore(unix.SIGINT, unix.SIGTERM, unix.SIGHUP) // it ends with the daemon
	serve(os.Stdin, os.Stdout)
	os.Exit(0)
}

func serve(in io.Reader, out io.Writer) {
	requests, answers := gob.NewDecoder(in), gob.NewEncoder(out)
	for {
		var r request
		if requests.Decode(&r) != nil || answers.Encode(r.call() == nil) != nil {
			return
		}
	}
}

// call keeps nothing open afterwards, so the mount can be unmounted.
func (r request) call() error {
	root, err := r.openMount()
	if err != nil {
		return err
	}
	defer unix.Close(root)
	from, to := -1, -1
	if r.From.Dir != "" {
		if from, err = openBelow(root, r.From.Dir); err != nil {
			return err
		}
		defer unix.Close(from)
	}
	if r.To.Dir != "" {
		if to, err = openBelow(root, r.To.Dir); err != nil {
			return err
		}
		defer unix.Close(to)
	}
	switch {
	case r.Op == Create && r.IsDir:
		return unix.Mkdirat(to, r.To.Name, 0o700)
	case r.Op == Create:
		return unix.Mknodat(to, r.To.Name, unix.S_IFREG|0o600, 0)
	case r.Op == Remove && r.IsDir:
		return unix.Unlinkat(from, r.From.Name, unix.AT_REMOVEDIR)
	case r.Op == Remove:
		return unix.Unlinkat(from, r.From.Name, 0)
	case r.Op == Rename:
		return unix.Renameat2(from, r.From.Name, to, r.To.Name, unix.RENAME_NOREPLACE)
	}
	return touch(to, r.To.Name, r.Op)
}

// openMount makes sure that the mount is still at its mountpoint. On anything else,
// such as the real directory below a mount in place, the call would be carried out.
func (r request) openMount() (int, error) {
	root, err := unix.Open(r.Point, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	var st unix.Stat_t
	if err = unix.Fstatat(root, r.Offstage, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil || st.Ino != Offstage {
		unix.Close(root)
		return -1, cmp.Or(err, error(unix.EXDEV))
	}
	return root, nil
}

// openBelow never leaves the mount.
func openBelow(dir int, path string) (int, error) {
	return unix.Openat2(dir, path, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV,
	})
}

// touch sets times. The kernel reports the modification time alone as a write.
func touch(dir int, name string, op Op) error {
	fd, err := openBelow(dir, name)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil || st.Mode&unix.S_IFMT == unix.S_IFLNK {
		return err
	}
	times := []unix.Timespec{{Nsec: unix.UTIME_NOW}, {Nsec: unix.UTIME_NOW}}
	if op == Write {
		times[0].Nsec = unix.UTIME_OMIT
	}
	if err := unix.UtimesNano(containment.ProcPath(fd), times); err != nil {
		return err
	}
	// While a program is open for writing, to run it fails with ETXTBSY.
	if op != Write || st.Mode&(unix.S_IFMT|0o111) != unix.S_IFREG {
		return nil
	}
	writer, err := unix.Open(containment.ProcPath(fd), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return unix.Close(writer)
}
