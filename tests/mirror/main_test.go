package mirror

import (
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"

	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// place is where a program runs: the words that go before it.
type place []string

var inside, outside = place{"guardfs", "run", "--"}, place{"env"}

// pair says where each of two programs runs. Two inside are two sessions.
type pair struct{ first, second place }

var pairs = map[string]pair{
	"two sessions":        {inside, inside},
	"inside then outside": {inside, outside},
	"outside then inside": {outside, inside},
}

func (p place) start(w *harness.World, argv ...string) *harness.Process {
	w.Helper()
	return w.Start(w.Command(p[0], slices.Concat(p[1:], argv)...))
}

func (p place) python(w *harness.World, program string) *harness.Process {
	w.Helper()
	return p.start(w, "python3", "-ISuc", program)
}

// hold runs a Python program, which then keeps what it has until release.
func (p place) hold(w *harness.World, program string) (release func()) {
	w.Helper()
	process := p.python(w, program+"\nimport signal\nprint('holding')\nsignal.pause()")
	process.Await("holding")
	release = sync.OnceFunc(func() {
		process.Signal(syscall.SIGTERM)
		process.Wait()
	})
	w.Cleanup(release)
	return release
}

// comesToPrint repeats a script until it prints want.
func comesToPrint(w *harness.World, s harness.Session, script, want string) {
	w.Helper()
	w.Eventually(fmt.Sprintf("%q from %s", want, script), func() bool { return s.Sh(script).Stdout == want })
}
