package gate

import (
	"syscall"
	"testing"

	"guardfs/tests/harness"
)

func TestScenario19AHeldDescriptorIsCheckedOnEachWrite(t *testing.T) {
	type use struct{ flags, call string }
	harness.Each(t, map[string]use{
		"write":      {"os.O_WRONLY", `os.write(fd, b"mine")`},
		"append":     {"os.O_WRONLY | os.O_APPEND", `os.write(fd, b"mine")`},
		"read-write": {"os.O_RDWR", `os.write(fd, b"mine")`},
		"ftruncate":  {"os.O_WRONLY", "os.ftruncate(fd, 0)"},
	}, func(w *harness.World, c use) {
		w.Write("f", old)
		a, b := w.Python(), w.Session()
		a.Eval(`open("f").read(); fd = os.open("f", ` + c.flags + ")").OK()
		b.Sh(edit).OK()
		w.Untouched("f", func() { a.Eval(c.call).Refused(stale, "f") })
		b.Sh("cat f").Prints(theirs)
		a.Eval(`print(open("f").read(), end="")`).Prints(theirs)
	})
}

func TestAHeldDescriptorSeesAnOutsideChange(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		a := w.Session()
		a.Eval("cat f; exec 3>> f").OK()
		w.Write("f", theirs)
		w.Untouched("f", func() { a.Eval("echo mine >&3").Refused(stale, "f") })
	})
}

func TestAHoldersOwnWritesNeverMakeItStale(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		a := w.Session()
		a.Eval("cat f; exec 3>> f").OK()
		a.Eval("echo 1 >&3").OK()
		// The handle is its opener's, whichever process uses it.
		a.Sh("/bin/echo 2 >&3").OK()
		a.Eval("echo 3 >&3").OK()
		w.Holds("f", old+"1\n2\n3\n")
	})
}

func TestAReadWriteOpenObservesAtItsFirstRead(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		// A read served from the page cache must count too.
		w.Session().Sh("cat f").OK()
		a := w.Python()
		a.Eval(`fd = os.open("f", os.O_RDWR)`).OK()
		w.Untouched("f", func() { a.Eval(`os.pwrite(fd, b"N", 0)`).Refused(notObserved, "f") })
		a.Eval(`os.read(fd, 1); os.pwrite(fd, b"N", 0)`).OK()
		w.Holds("f", "Nld\n")
	})
}

const mapShared = `import mmap; fd = os.open("f", os.O_RDWR); m = mmap.mmap(fd, 0)`

func TestAnUnreadFileCannotBeMappedForWriting(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		w.Untouched("f", func() { w.Python().Eval(mapShared).FailsWith(syscall.ENODEV, syscall.ESTALE) })
	})
}

func TestWritebackFromAMappingIsNeverRefused(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		a := w.Python()
		a.Eval(`open("f").read(); ` + mapShared).OK()
		w.Session().Sh("cat f; printf L | dd of=f bs=1 seek=1 conv=notrunc status=none").OK()
		a.Eval(`m[0:1] = b"O"; m.flush()`).OK()
		w.Holds("f", "OLd\n")
	})
}

func TestAHalfWrittenFileIsNotAVersion(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", old)
		a, b := w.Session(), w.Session()
		// Each redirection closes a duplicate, which flushes but does not release.
		b.Eval("cat f; exec 3> f; echo half >&3").OK()
		a.Sh("cat f").Prints("half\n")
		refuses(w, a, overwrite, notObserved, "f")
		b.Eval("exec 3>&-").OK()
		refuses(w, a, overwrite, notObserved, "f")
		a.Sh("cat f").Prints("half\n")
		overwrites(w, a)
	})
}
