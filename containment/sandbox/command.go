package sandbox

import (
	"fmt"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// commandError says why the command itself could not be started.
type commandError struct {
	name  string
	cause error
	found bool // the file is there, so what is missing is its interpreter
}

func (e commandError) status() int {
	if e.cause == unix.ENOENT {
		return statusNotFound
	}
	return statusCannotRun
}

func (e commandError) Error() string {
	switch {
	case e.cause == unix.ENOENT && e.found:
		return fmt.Sprintf("%s: its interpreter was not found: check its #! line", quote(e.name))
	case e.cause == unix.ENOENT:
		return fmt.Sprintf("%s: command not found: check the name and $PATH", quote(e.name))
	case e.cause == unix.EACCES:
		return fmt.Sprintf("%s: permission denied: name an executable file (chmod +x)", quote(e.name))
	}
	return fmt.Sprintf("%s: cannot run: %v", quote(e.name), e.cause)
}

// startCommand finds and starts a command as execvp(3) does.
func startCommand(args, env []string, files []uintptr) (int, error) {
	failed := commandError{name: args[0], cause: unix.ENOENT}
	attr := &syscall.ProcAttr{Env: env, Files: files}
	for _, path := range candidates(args[0], env) {
		if err := unix.Access(path, unix.F_OK); err != nil {
			if path == args[0] {
				failed.cause = err
			}
			continue
		}
		pid, err := syscall.ForkExec(path, args, attr)
		if err == unix.ENOEXEC {
			pid, err = syscall.ForkExec("/bin/sh", append([]string{"/bin/sh", path}, args[1:]...), attr)
		}
		if err == nil {
			return pid, nil
		}
		failed.cause, failed.found = err, true
		if err != unix.EACCES && err != unix.ENOENT {
			break
		}
	}
	return 0, failed
}

func candidates(name string, env []string) []string {
	if name == "" || strings.Contains(name, "/") {
		return []string{name}
	}
	search, set := getenv(env, "PATH")
	if !set {
		search = "/bin:/usr/bin"
	}
	var paths []string
	for dir := range strings.SplitSeq(search, ":") {
		if dir == "" {
			dir = "."
		}
		paths = append(paths, dir+"/"+name)
	}
	return paths
}
