package harness

import (
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// World is one test's own user, directories and daemon.
type World struct {
	*testing.T
	// Dir holds the other directories. No session may write it.
	Dir string
	// Workspace is the real directory. It starts empty, with no repository.
	Workspace string
	// Outside is a decoy directory under no writable root.
	Outside string
	// Home, Temp and Runtime are $HOME, $TMPDIR and $XDG_RUNTIME_DIR.
	Home, Temp, Runtime string
	// UID and GID are those of every command.
	UID, GID int
	// Patience is the deadline of each command.
	Patience time.Duration

	env []string
	// backing reaches the real directory even under an in-place mount.
	backing *os.File
	// scratch lists the directories to check and remove afterwards.
	scratch []string
	// others lists the directories from [World.AlsoWorkspace].
	others []string
	// disks lists the mountpoints that [World.Disk] made.
	disks []string
}

// Run runs test in a new world for each user, in parallel with other tests.
func Run(t *testing.T, test func(w *World)) {
	t.Helper()
	t.Parallel()
	names := []string{"user"}
	if os.Geteuid() == 0 {
		names = []string{"root", "user"}
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t, name == "user"))
		})
	}
}

// RunAs is [Run] for one of its users, "root" or "user". Started by anyone but
// root, there is no such subtest as "root".
func RunAs(t *testing.T, name string, test func(w *World)) {
	t.Helper()
	t.Parallel()
	if name == "user" || os.Geteuid() == 0 {
		t.Run(name, func(t *testing.T) { test(newWorld(t, name == "user")) })
	}
}

// Each calls [Run] in a subtest for each named case.
func Each[Case any](t *testing.T, cases map[string]Case, test func(w *World, c Case)) {
	t.Helper()
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			Run(t, func(w *World) { test(w, c) })
		})
	}
}

func newWorld(t *testing.T, ordinary bool) *World {
	if base == "" {
		t.Fatal("call harness.Main from TestMain")
	}
	w := &World{T: t, UID: os.Geteuid(), GID: os.Getegid(), Patience: 30 * time.Second}
	if ordinary && w.UID == 0 {
		// fusermount3 refuses a uid that has no passwd entry.
		nobody, err := user.Lookup("nobody")
		w.Must(err)
		w.UID, err = strconv.Atoi(nobody.Uid)
		w.Must(err)
		w.GID, err = strconv.Atoi(nobody.Gid)
		w.Must(err)
	}
	w.Dir = w.ScratchIn(base)
	w.Outside, w.Home, w.Temp, w.Runtime = w.Mkdir(w.Dir+"/outside"), w.Mkdir(w.Dir+"/home"), w.Mkdir(w.Dir+"/tmp"), w.Mkdir(w.Dir+"/run")
	w.Must(os.Chmod(w.Runtime, 0o700))
	w.env = []string{
		"PATH=" + filepath.Dir(Binary()) + ":" + w.Dir + "/programs:" + goroot + "/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
		worldVariable + "=" + w.Dir + "/",
		"HOME=" + w.Home,
		"TMPDIR=" + w.Temp,
		"OUTSIDE=" + w.Outside,
		"XDG_RUNTIME_DIR=" + w.Runtime,
		"XDG_CONFIG_HOME=" + w.Home + "/.config",
		"XDG_STATE_HOME=" + w.Home + "/.local/state",
		// A writable cache, for the Go tool.
		"XDG_CACHE_HOME=" + w.Temp + "/cache",
		"LC_ALL=C",
		"GIT_CONFIG_NOSYSTEM=1",
		"GOFLAGS=-buildvcs=false", "GOPROXY=off", "GOTOOLCHAIN=local",
		"GORACE=atexit_sleep_ms=0 log_path=" + w.Dir + "/race",
	}
	w.Write(w.Home+"/.gitconfig", gitConfig)
	// Otherwise the Go tool leaves a telemetry process behind.
	w.Write(w.Home+"/.config/go/telemetry/mode", "off\n")
	w.UseWorkspace(w.Dir + "/ws")
	t.Cleanup(w.finish)
	return w
}

const gitConfig = `[user]
	name = Test
	email = test@example.invalid
[init]
	defaultBranch = main
[gc]
	auto = 0
[maintenance]
	auto = false
`

// Must ends the test on an error.
func (w *World) Must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// Setenv sets a variable for the commands started from now on.
func (w *World) Setenv(name, value string) { w.env = append(w.env, name+"="+value) }

// UseProgram puts a program on the PATH, ahead of the system's of that name.
func (w *World) UseProgram(path string) {
	w.Helper()
	w.Must(os.Symlink(path, filepath.Join(w.Mkdir(w.Dir+"/programs"), filepath.Base(path))))
}

// ScratchIn makes a directory below parent, such as /tmp, that the user owns
// and that is checked and removed with the world.
func (w *World) ScratchIn(parent string) string {
	w.Helper()
	dir, err := os.MkdirTemp(parent, "w")
	w.Must(err)
	w.scratch = append(w.scratch, dir)
	w.Must(os.Chmod(dir, 0o755))
	w.Must(os.Chown(dir, w.UID, w.GID))
	return dir
}

// UseWorkspace makes dir the workspace. Call it before guardfs first runs.
func (w *World) UseWorkspace(dir string) {
	w.Helper()
	if w.backing != nil {
		w.Must(w.backing.Close())
	}
	var err error
	w.Workspace = w.Mkdir(dir)
	w.backing, err = os.Open(dir)
	w.Must(err)
	w.Setenv("WORKSPACE", dir)
}

// AlsoWorkspace makes dir, and returns it. Its daemon, if it gets one, is checked
// and stopped with the workspace's. Any other daemon is a leak.
func (w *World) AlsoWorkspace(dir string) string {
	w.Helper()
	w.others = append(w.others, w.Mkdir(dir))
	return dir
}

// Eventually waits for a condition, and ends the test if it does not come.
func (w *World) Eventually(what string, done func() bool) {
	w.Helper()
	if !poll(w.Patience, done) {
		w.Fatalf("waited %v for %s", w.Patience, what)
	}
}

func poll(limit time.Duration, done func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

func (w *World) credential() *syscall.Credential {
	if w.UID == os.Geteuid() {
		return nil
	}
	return &syscall.Credential{Uid: uint32(w.UID), Gid: uint32(w.GID)}
}
