package containment

import (
	"syscall"
	"testing"

	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	old  = "old\n"
	mine = "mine\n"
)

// shell is a session, a terminal, or the world outside.
type shell interface {
	Sh(script string) harness.Result
}

// canCreate asserts that s can make a file in dir, and that it is really there.
func canCreate(w *harness.World, s shell, dir string) {
	w.Helper()
	s.Sh("echo mine > " + dir + "/new").OK()
	w.Holds(dir+"/new", mine)
	s.Sh("rm " + dir + "/new").OK()
}

// cannotCreate asserts that dir is read-only for s.
func cannotCreate(w *harness.World, s shell, dir string) {
	w.Helper()
	s.Sh("echo mine > " + dir + "/new").FailsWith(syscall.EROFS)
	w.Lacks(dir + "/new")
}

// changes are the ways to alter a directory that holds the file f and the
// empty directory d.
var changes = []string{
	"cat f; echo mine > f", "cat f; echo mine >> f", "cat f; truncate -s 0 f", "rm -f f", "mv f g", "mv d e",
	"echo mine > g", "mkdir e", "rmdir d", "ln -s f g", "ln f g", "mkfifo g",
	"chmod 600 f", "touch f", `python3 -ISc 'import os; os.setxattr("f", "user.k", b"v")'`,
}

// cannotChange asserts that s can read dir, and can alter it in no way.
func cannotChange(w *harness.World, s shell, dir string) {
	w.Helper()
	w.Write(dir+"/f", old)
	w.Mkdir(dir + "/d")
	w.Eventually("the new files to show", func() bool { return s.Sh("ls "+dir+"/f "+dir+"/d").Status == 0 })
	s.Sh("cat " + dir + "/f").Prints(old)
	for _, change := range changes {
		w.Untouched(dir+"/f", func() { s.Sh("cd " + dir + "; " + change).FailsWith(syscall.EROFS) })
	}
	w.Stat(dir + "/d")
	w.Lacks(dir + "/e")
	w.Lacks(dir + "/g")
}
