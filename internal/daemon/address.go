package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/control/client"
	"guardfs/internal/draft"
	"guardfs/internal/statepath"
)

// SocketEnv tells a command under `run` where its daemon is.
const SocketEnv = "GUARDFS_SOCKET"

const (
	socketSuffix = ".sock"
	mountSuffix  = statepath.MountSuffix
	lockSuffix   = ".lock"
	// maxRuntime keeps a socket's path within sun_path, so that any client can use it.
	maxRuntime = len(unix.RawSockaddrUnix{}.Path) - 1 - len("/") - statepath.KeyLength - len(socketSuffix)
)

// Address is where the daemon of a workspace is, or will be.
type Address struct {
	// Workspace is absolute and free of symlinks.
	Workspace string
	Runtime   string
	// Draft is set for the address of a draft, which its daemon serves too.
	Draft draft.Name
}

// Locate finds the address for a place. It creates nothing.
func Locate(place Place) (Address, error) {
	a := Address{Workspace: place.Workspace, Draft: place.Draft}
	// A daemon that is already in use counts for more than the environment,
	// which agents trim for the commands that they start.
	if dir, name := filepath.Split(os.Getenv(SocketEnv)); name == a.key()+socketSuffix && filepath.IsAbs(dir) {
		a.Runtime = filepath.Clean(dir)
		return a, nil
	}
	if a.Runtime = runtimeDir(); !exists(a.Socket()) {
		for _, m := range mounts() {
			dir, name := filepath.Dir(m.Mountpoint), filepath.Base(m.Mountpoint)
			// A sandbox has the socket bound in, below a mask with a mode of its own.
			bound := name == a.key()+socketSuffix && place.Mountpoint != ""
			if bound || name == a.key()+mountSuffix && verifyPrivate(dir) == nil {
				a.Runtime = dir
				return a, nil
			}
		}
	} else if place.Mountpoint != "" && a.Client().Listening() {
		// Likewise. The client checks whose socket it is.
		return a, nil
	}
	if err := verifyPrivate(a.Runtime); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return a, err
	}
	return a, nil
}

func (a Address) key() string { return statepath.Key(a.Workspace, string(a.Draft)) }

func (a Address) file(suffix string) string { return filepath.Join(a.Runtime, a.key()+suffix) }

// Socket is the path of the control socket.
func (a Address) Socket() string { return a.file(socketSuffix) }

// inherited reports whether this process is under a run that has the daemon's runtime directory.
func (a Address) inherited() bool { return filepath.Dir(os.Getenv(SocketEnv)) == a.Runtime }

// Client returns a client for the daemon, which may not be running.
func (a Address) Client() client.Client { return client.Client{Socket: a.Socket()} }

// runtimeDir picks the first base that is the user's own (su and sudo pass on
// somebody else's) and leaves room for a socket's name.
func runtimeDir() string {
	uid := strconv.Itoa(os.Geteuid())
	bases := []string{os.Getenv("XDG_RUNTIME_DIR"), "/run/user/" + uid, "/run"}
	for _, base := range bases {
		if !filepath.IsAbs(base) {
			continue
		}
		base, err := filepath.EvalSymlinks(base)
		dir := filepath.Join(base, "guardfs")
		var st unix.Stat_t
		if err == nil && len(dir) <= maxRuntime && unix.Stat(base, &st) == nil &&
			st.Mode&unix.S_IFMT == unix.S_IFDIR && int(st.Uid) == os.Geteuid() && unix.Access(base, unix.W_OK) == nil {
			return dir
		}
	}
	// Not $TMPDIR: every shell of the user must arrive at the same place.
	tmp, err := filepath.EvalSymlinks("/tmp")
	if err != nil {
		tmp = "/tmp"
	}
	return filepath.Join(tmp, "guardfs-"+uid)
}

func verifyPrivate(dir string) error {
	var st unix.Stat_t
	name := api.Path(dir)
	switch err := unix.Lstat(dir, &st); {
	case err != nil:
		return fmt.Errorf("cannot use the runtime directory %s: %w. Set XDG_RUNTIME_DIR to a directory of your own", name, err)
	case st.Mode&unix.S_IFMT != unix.S_IFDIR || int(st.Uid) != os.Geteuid():
		return fmt.Errorf("%s is not a directory of yours. Remove it, or set XDG_RUNTIME_DIR to a directory of your own", name)
	case st.Mode&0o077 != 0:
		return fmt.Errorf("the runtime directory %s is open to other users. Run: chmod 700 %[1]s", name)
	}
	return nil
}

// prepare makes the runtime directory.
func (a Address) prepare() error {
	if containment.Within(a.Workspace, a.Runtime) || containment.Within(a.Runtime, a.Workspace) {
		return fmt.Errorf("the runtime directory %s overlaps the workspace %s. Set XDG_RUNTIME_DIR to a directory outside it",
			api.Path(a.Runtime), api.Path(a.Workspace))
	}
	if err := unix.Mkdir(a.Runtime, 0o700); err != nil && err != unix.EEXIST {
		return fmt.Errorf("cannot make the runtime directory %s: %w. Set XDG_RUNTIME_DIR to a directory of your own", api.Path(a.Runtime), err)
	}
	return verifyPrivate(a.Runtime)
}
