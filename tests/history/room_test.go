package history

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/tests/harness"
)

// onASmallDisk runs a test with the workspace and the history on one disk of 200 MiB.
func onASmallDisk(t *testing.T, test func(w *harness.World)) {
	t.Helper()
	eachWithDisks(t, map[string]string{"ext4": "ext4", "btrfs": "btrfs"}, func(w *harness.World, fsType string) {
		disk := w.Disk(fsType, 200)
		w.UseWorkspace(disk + "/ws")
		w.Setenv("XDG_STATE_HOME", disk+"/state")
		test(w)
	})
}

func TestRemovingWhatFilledTheDiskFreesIt(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]string{"to the brim": ":", "with room for the journal": "rm ../spare"} {
		t.Run(name, func(t *testing.T) { fillAndRemove(t, meanwhile) })
	}
}

func fillAndRemove(t *testing.T, meanwhile string) {
	onASmallDisk(t, func(w *harness.World) {
		w.Sh("head -c 4M /dev/zero > ../spare").OK()
		s := w.Session()
		s.Sh("head -c 300M /dev/zero > out").FailsWith(unix.ENOSPC)
		w.Sh(meanwhile + "; sync -f .").OK()
		s.Sh("rm out").Exits(0)
		w.Eventually("150 MB to be free again", func() bool {
			// btrfs counts freed blocks after its next commit.
			w.Sh("sync -f .").OK()
			var disk unix.Statfs_t
			w.Must(unix.Statfs(w.Workspace, &disk))
			return disk.Bavail*uint64(disk.Bsize) > 150e6
		})
	})
}

func TestTheHistoryGivesWayToASessionsWrite(t *testing.T) {
	onASmallDisk(t, func(w *harness.World) {
		w.Sh("head -c 80MB /dev/zero > old; echo precious > small").OK()
		run(w, "rm small old; head -c 150MB /dev/zero > new").Exits(0)
		w.Sh("wc -c < new").Prints("150000000\n")
		w.Guardfs("restore", "small").Exits(0)
		w.Holds("small", "precious\n")
	})
}

func TestUndoingARemovalNeedsNoSecondCopy(t *testing.T) {
	onASmallDisk(t, func(w *harness.World) {
		const content = "yes precious | head -c 120MB"
		w.Sh(content + " > big").OK()
		for _, command := range []string{"guardfs undo", "guardfs unmount; guardfs restore big"} {
			run(w, "rm big").OK()
			w.Sh(command).OK()
			w.Sh(content + " | cmp - big").OK()
		}
	})
}

func TestHolesCostUndoNoTime(t *testing.T) {
	harness.Each(t, map[string]string{
		"undo":    "guardfs undo",
		"restore": "guardfs restore f",
		// With another time, only the content can tell whether the file is still the session's.
		"after a touch": "touch -d tomorrow f; guardfs undo 2>/dev/null || guardfs undo --session a --force",
		// The daemon hashes what it has kept two seconds after a burst of changes.
		"while the history has the holes": "guardfs undo; guardfs run -- touch g; sleep 3; guardfs undo",
	}, func(w *harness.World, script string) {
		w.Write("f", "old\n")
		run(w, "cat f; truncate -s 1T f", "--session", "a").OK()
		w.Sh(script).OK()
		w.Sh("ls; head -c 100 f").Prints("f\nold\n")
	})
}

func TestHolesTakeNoRoomInTheHistory(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		limit(w, "max_mib = 8")
		mib := quickOrLong(16, 1000)
		w.Setenv("MIB", strconv.Itoa(mib))
		w.Sh("for i in {1..5}; do echo $i > sparse$i; truncate -s ${MIB}M sparse$i; echo end >> sparse$i; done; seq 20000 | tee unread{1..8} >/dev/null").OK()
		run(w, "rm sparse?", "--session", "a").OK()
		// The daemon measures the store two seconds after a burst of changes.
		time.Sleep(4 * time.Second)
		run(w, "rm unread?", "--session", "b").OK()
		w.Guardfs("undo", "--session", "a").OK()
		w.Sh(`head -qc1 sparse?; tail -c4 sparse5; stat -c %s sparse1; test "$(du -sk . | cut -f1)" -lt 1000`).Prints(fmt.Sprintln("12345end") + fmt.Sprintln(mib<<20+4))
	})
}
