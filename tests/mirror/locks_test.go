package mirror

import (
	"fmt"
	"syscall"
	"testing"

	"guardfs/tests/harness"
)

// Python's flock is flock(2), and its lockf is fcntl(2).
var lockCalls = map[string]string{"flock": "flock", "fcntl": "lockf"}

func opensLock(call string) string {
	return fmt.Sprintf("import os\nfrom fcntl import *\nlock, fd = %s, os.open('lock', os.O_RDWR | os.O_CREAT)\n", call)
}

func TestContendersTakeTurns(t *testing.T) {
	harness.Each(t, lockCalls, func(w *harness.World, call string) {
		// The counter is off the mount, so only the lock protects it.
		w.Write(w.Temp+"/counter", "0")
		w.Write("lock", "")
		program := opensLock(call) + `import time
for _ in range(3):
    if os.fork() == 0:
        fd = os.open("lock", os.O_RDWR)
        for _ in range(10):
            lock(fd, LOCK_EX)
            with open(os.environ["TMPDIR"] + "/counter", "r+") as f:
                n = int(f.read())
                time.sleep(0.001)
                f.seek(0)
                f.write(str(n + 1))
            lock(fd, LOCK_UN)
        os._exit(0)
assert all(os.wait()[1] == 0 for _ in range(3))`
		var all []*harness.Process
		for _, p := range []place{inside, inside, inside, inside, outside} {
			all = append(all, p.python(w, program))
		}
		for _, p := range all {
			p.Wait().OK()
		}
		w.Holds(w.Temp+"/counter", "150")
	})
}

func TestLocksExcludeEachOther(t *testing.T) {
	harness.Each(t, pairs, func(w *harness.World, p pair) {
		w.Write("lock", "")
		for _, call := range lockCalls {
			try := func(how string) harness.Result {
				return p.second.python(w, opensLock(call)+"lock(fd, LOCK_NB | "+how+")").Wait()
			}
			release := p.first.hold(w, opensLock(call)+"lock(fd, LOCK_SH)")
			try("LOCK_SH").OK()
			try("LOCK_EX").FailsWith(syscall.EAGAIN)
			release()

			release = p.first.hold(w, opensLock(call)+"lock(fd, LOCK_EX)")
			try("LOCK_SH").FailsWith(syscall.EAGAIN)
			waiter := p.second.python(w, opensLock(call)+"print('waiting'); lock(fd, LOCK_EX)")
			waiter.Await("waiting")
			release()
			waiter.Wait().OK()
		}
	})
}

func TestByteRangesAreLockedApart(t *testing.T) {
	harness.Each(t, pairs, func(w *harness.World, p pair) {
		p.first.hold(w, opensLock("lockf")+"lock(fd, LOCK_EX, 10, 100)")
		r := p.second.python(w, opensLock("lockf")+"for at in 99, 110, 109: print(at); lock(fd, LOCK_EX | LOCK_NB, 1, at)").Wait()
		if r.FailsWith(syscall.EAGAIN).Stdout != "99\n110\n109\n" {
			w.Fatal(r)
		}
	})
}

func TestWaitersDoNotStallTheMountAndCanBeKilled(t *testing.T) {
	harness.Each(t, lockCalls, func(w *harness.World, call string) {
		w.Write("lock", "")
		release := inside.hold(w, opensLock(call)+"lock(fd, LOCK_EX)")
		s := w.Python()
		s.Eval(opensLock(call) + `import signal
def waiter():
    if (pid := os.fork()) == 0:
        lock(os.open("lock", os.O_RDWR), LOCK_EX)
        os._exit(0)
    return pid
waiters = [waiter() for _ in range(64)]`).OK()
		w.Eventually("all to wait", func() bool {
			return harness.Decode[struct{ Requests map[string]int }](w.Guardfs("status", "--json")).Requests["SETLKW"] > 64
		})
		w.Session().Sh("echo alive > f; cat f; ls").Prints("alive\nf\nlock\n")
		s.Eval(`for i, pid in enumerate(waiters[1:]):
    number = [signal.SIGKILL, signal.SIGTERM][i % 2]
    os.kill(pid, number)
    assert os.waitpid(pid, 0)[1] == number`).OK()
		// A timeout by alarm, as in flock -w.
		s.Eval(`def expire(*_): raise TimeoutError("gave up")
signal.signal(signal.SIGALRM, expire)
signal.setitimer(signal.ITIMER_REAL, 0.05)
lock(fd, LOCK_EX)`).Fails().Says("gave up")
		release()
		// The survivor gets it, and none of the dead does.
		s.Eval("assert os.waitpid(waiters[0], 0)[1] == 0; lock(fd, LOCK_EX)").OK()
	})
}

func TestDeadlockIsReported(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("lock", "")
		sessions := []*harness.Interpreter{w.Python(), w.Python()}
		for i, s := range sessions {
			s.Eval(opensLock("lockf") + fmt.Sprintf("mine = %d; lock(fd, LOCK_EX, 1, mine)", i)).OK()
		}
		for _, s := range sessions {
			s.Send("try: lock(fd, LOCK_EX, 1, 1 - mine)\nfinally: os.close(fd)")
		}
		told, spared := sessions[0].Finish(), sessions[1].Finish()
		if told.Status == 0 {
			told, spared = spared, told
		}
		told.FailsWith(syscall.EDEADLK)
		spared.OK()
	})
}

func TestALocksNextHolderSeesTheLastOnesNames(t *testing.T) {
	harness.Each(t, lockCalls, func(w *harness.World, call string) {
		w.Write(w.Temp+"/turns", "")
		w.Write("lock", "")
		// The side whose turn it is makes the mark, or removes it. The count is off the mount.
		program := opensLock(call) + `turns = os.open(os.environ["TMPDIR"] + "/turns", os.O_WRONLY | os.O_APPEND)
turn = 0
while turn < 40:
    lock(fd, LOCK_EX)
    turn = os.fstat(turns).st_size
    assert os.path.exists("mark") == (turn // 2 % 2 == 1), turn
    if turn % 2 == SIDE and turn < 40:
        if turn % 4 == 1: open("mark", "x").close()
        if turn % 4 == 3: os.remove("mark")
        os.write(turns, b"x")
    lock(fd, LOCK_UN)
    time.sleep(0.001)`
		in, out := inside.python(w, "import time; SIDE = 0\n"+program), outside.python(w, "import time; SIDE = 1\n"+program)
		in.Wait().OK()
		out.Wait().OK()
	})
}
