package history

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/tests/harness"
)

// watchName prints the last inotify event that names f, while its arguments run.
const watchName = `
import ctypes, os, struct, subprocess, sys
libc = ctypes.CDLL(None)
fd = libc.inotify_init()
libc.inotify_add_watch(fd, b".", 0x40 | 0x80 | 0x100 | 0x200)
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
events, last = os.read(fd, 1 << 16), None
while events:
    _, mask, _, size = struct.unpack_from("iIII", events)
    if events[16:16 + size].rstrip(b"\0") == b"f":
        last = mask
    events = events[16 + size:]
print("arrived" if last in (0x80, 0x100) else "left")
`

func TestAWatcherOutsideHearsOfTheNewFileLast(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old\n")
		w.Write(w.Temp+"/watch.py", watchName)
		w.Sh(`python3 "$TMPDIR/watch.py" guardfs run -- sed -i s/old/new/ f`).Prints("arrived\n")
		w.Sh(`python3 "$TMPDIR/watch.py" guardfs undo`).Prints("arrived\n")
		w.Holds("f", "old\n")
	})
}

// saveLate holds f as an open that is on its way does, and saves once a session has had its turn.
func saveLate(w *harness.World, session string) {
	w.Helper()
	w.Guardfs("run", "--", "true").OK()
	w.Sh(`python3 -c '
import os, subprocess, sys
found = os.open("f", os.O_PATH)
subprocess.run(["guardfs", "run", "--", "sh", "-c", sys.argv[1]], check=True)
open(f"/proc/self/fd/{found}", "w").write("late save\n")' ` + harness.Quote(session)).OK()
}

func isLateSave(e api.LogEntry) bool { return e.Session == "outside" && e.Action == "save" }

func TestASaveThatGoesToTheOldFileIsKept(t *testing.T) {
	type race struct {
		lines, session string
		held           bool // by another session, for writing
	}
	harness.Each(t, map[string]race{
		"small":   {"100", "sed -i s/^1$/one/ f", false},
		"large":   {"20000", "sed -i s/^1$/one/ f", false},
		"removed": {"100", "rm f", false},
		"held":    {"100", "sed -i s/^1$/one/ f", true},
	}, func(w *harness.World, c race) {
		// The watch is short, and a busy machine can miss it.
		w.Eventually("a late save to be kept", func() bool {
			w.Sh("rm -f f; seq " + c.lines + " > f").OK()
			holder := w.Session()
			if c.held {
				holder.Eval("cat f; exec 7>> f").OK()
			}
			saveLate(w, c.session)
			holder.End().OK()
			return slices.ContainsFunc(entries(w, "f"), isLateSave)
		})
		log := entries(w, "f")
		w.Guardfs("restore", "f", "--version", string(log[slices.IndexFunc(log, isLateSave)].Version)).OK()
		w.Holds("f", "late save\n")
	})
}

func TestWithNoHistoryALateSaveIsNotStored(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		limit(w, "enabled = false")
		w.Write("f", "old\n")
		saveLate(w, "sed -i s/old/new/ f")
		w.Guardfs("unmount").OK()
		w.Sh("grep -rl 'late save' " + store(w) + " 2>/dev/null || true").Prints("")
	})
}

func TestAFailedRenameLeavesLaterWorkRestorable(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Sh("mkdir -m 555 closed").OK()
		s := w.Session("--session", "a")
		s.Sh("seq 20000 > f").OK()
		s.Sh("mv f closed/f").FailsWith(unix.EACCES)
		s.Sh("echo more >> f").OK()
		s.End().OK()
		survivesTheEditor(w, saveInPlace)
	})
}

func TestRemovedFilesGiveTheirSpaceBackAtOnce(t *testing.T) {
	harness.RunWithDisks(t, func(w *harness.World) {
		w.UseWorkspace(w.Mkdir(w.Disk("ext4", 32) + "/w"))
		run(w, "for i in 1 2 3 4; do head -c 14M /dev/urandom > out; rm out; done").OK()
	})
}

func TestAHardLinkedFileOfALowerLayerCanBeRemoved(t *testing.T) {
	harness.RunWithDisks(t, func(w *harness.World) {
		disk := w.Disk("ext4", 32)
		w.Sh("cd " + disk + "; mkdir -p lower/w upper work merged; echo old > lower/w/f; ln lower/w/f lower/twin").OK()
		w.Must(unix.Mount("overlay", disk+"/merged", "overlay", 0, "lowerdir="+disk+"/lower,upperdir="+disk+"/upper,workdir="+disk+"/work"))
		w.Cleanup(func() { w.Must(unix.Unmount(disk+"/merged", unix.MNT_DETACH)) })
		w.UseWorkspace(disk + "/merged/w")
		run(w, "rm f").OK()
		w.Lacks("f")
		w.Guardfs("undo").OK()
		w.Holds("f", "old\n")
	})
}
