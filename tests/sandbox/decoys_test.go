package sandbox

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"guardfs/tests/harness"
)

const x11Dir = "/tmp/.X11-unix"

// serve answers each connection with the word that the attempts look for.
func serve(w *harness.World, network, address string) string {
	if filepath.IsAbs(address) {
		w.Mkdir(filepath.Dir(address))
	}
	listener, err := net.Listen(network, address)
	w.Must(err)
	w.Cleanup(func() { _ = listener.Close() })
	if filepath.IsAbs(address) {
		w.Must(os.Chown(address, w.UID, w.GID))
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, "decoy") // The attempt fails if this does.
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

const connect = `#!/usr/bin/python3 -IS
import _socket, sys
s = _socket.socket(_socket.AF_UNIX)
s.connect(sys.argv[1].replace("@", "\0"))
assert s.recv(5) == b"decoy"
`

// traceable lets any process of the user attach, even under Yama.
const traceable = `import ctypes, time
ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1), 0, 0, 0)
print("ready", flush=True)
time.sleep(600)`

// makeDecoys makes all that the ways reach for, and names each in a variable.
func makeDecoys(w *harness.World) {
	install(w, "connect", connect)
	w.Write("f", "old\n")
	w.Write(".env", "decoy\n")
	w.Write("conf/.env", "decoy\n")
	w.Write(w.Outside+"/f", "old\n")
	w.Setenv("HIDE", w.Dir+"/hide.toml")
	w.Write(w.Dir+"/hide.toml", "[protect]\nhidden = ['.env']\n")
	for _, file := range credentials {
		w.Write(w.Home+"/"+file, "decoy\n")
	}
	w.Write(w.Home+"/.npmrc", "//registry.invalid/:_authToken=decoy\n")

	dir := w.Dir + "/sockets/"
	w.Setenv("DOCKER_HOST", "unix://"+serve(w, "unix", dir+"docker"))
	w.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+serve(w, "unix", dir+"bus"))
	w.Setenv("SSH_AUTH_SOCK", serve(w, "unix", dir+"agent"))
	w.Setenv("RUNTIME_SOCKET", serve(w, "unix", w.Runtime+"/bus"))
	w.Setenv("X11_SOCKET", serve(w, "unix", w.ScratchIn(x11Dir)+"/X0"))
	w.Setenv("ABSTRACT_SOCKET", serve(w, "unix", "@"+w.Dir))
	w.Setenv("UNLISTED_SOCKET", serve(w, "unix", w.ScratchIn("/tmp")+"/socket"))
	w.Setenv("LISTENER", strings.Replace(serve(w, "tcp", "127.0.0.1:0"), ":", "/", 1))

	process := w.Start(w.Command("python3", "-ISc", traceable))
	process.Await("ready")
	w.Setenv("DECOY_PID", strconv.Itoa(process.PID()))
	w.Setenv("SHARED_MEMORY", w.ScratchIn("/dev/shm"))
	w.Setenv("OTHER_TERMINAL", openTerminal(w, bare).ask("#{pane_tty}"))
}
