package scale

import (
	"fmt"
	"testing"

	"guardfs/tests/faults/userns"
	"guardfs/tests/harness"
)

const (
	bytesPerFile      = 400
	filesPerDirectory = 100
	// The kernel may have 256 releases in flight, and the daemon queues as many hashes.
	readingDescriptors = 768
)

// plant writes files that each hold one line, 100 to a directory, two levels down.
const plant = `import os
for d in range(%d):
    directory = f"module{d // 100:03}/package{d %% 100:03}"
    os.makedirs(directory)
    for f in range(%d):
        fd = os.open(f"{directory}/source_{f:05}.go", os.O_WRONLY | os.O_CREAT, 0o644)
        os.write(fd, b"line %%d %%d\n" %% (d, f))
        os.close(fd)`

// traffic is a status with its count of each kind of request.
type traffic struct {
	harness.Status
	Requests map[string]uint64 `json:"requests"`
}

func TestManyFiles(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		// With far fewer, the allowance for an idle daemon would hide what each file costs.
		files := size(w, 100_000, 1_000_000)
		ns := userns.Enter(w)
		ns.Sh(`mount -t tmpfs -o nr_inodes=0 tmpfs "$WORKSPACE"`).OK()
		ns.Sh("python3 -ISc " + harness.Quote(fmt.Sprintf(plant, files/filesPerDirectory, filesPerDirectory))).OK()
		d := measure(w)
		before := w.Status().Counters
		count := fmt.Sprintln(files)
		cached := func(what string) {
			w.Helper()
			status := harness.Decode[traffic](w.Guardfs("status", "--json"))
			// The kernel may forget files at any time, and the budget shrinks with them.
			got, forgets := status.Counters.CachedFiles, status.Requests["FORGET"]
			if got > files+files/50 || got < files && forgets == 0 {
				w.Errorf("%s: %d cached, want %d files and their directories", what, got, files)
			}
			got = min(got, files)
			resident := d.shrinksTo(what, max(idleMemory, d.idleBytes+got*bytesPerFile))
			w.Logf("%s: %d files cached, %d bytes each", what, got, (resident-d.idleBytes)/got)
		}

		s := w.Session()
		d.bounded("walk", 2*spareDescriptors, func() { s.Sh("find . -type f -size +0 | wc -l").Prints(count) })
		cached("after a walk")

		d.bounded("search", readingDescriptors, func() { s.Sh("grep -rh line . | wc -l").Prints(count) })
		cached("after grep read every file")

		d.bounded("read", readingDescriptors, func() { s.Sh("find . -type f -exec cat {} + | wc -l").Prints(count) })
		w.Logf("while a session has observed every file: %d bytes each", (d.resident()-d.idleBytes)/files)
		if sessions := w.Status().Sessions; len(sessions) != 1 || sessions[0].Observed != files {
			w.Errorf("want one session that has observed %d files, got %+v", files, sessions)
		}
		s.End().OK()
		d.releasesProcesses(before.Processes)
		cached("after that session ended")

		// A remount makes the kernel drop this mount's unused names, and no other's.
		ns.Sh(`mount --internal-only --options-mode ignore -o remount,nosuid,nodev,noatime guardfs "$(findmnt -nf -t fuse.guardfs -S "$WORKSPACE" -o TARGET)"`).OK()
		w.Eventually("the daemon to forget the files", func() bool {
			now := w.Status().Counters
			return now.CachedFiles <= before.CachedFiles && now.Watches <= before.Watches
		})
		d.idlesAgain()
		w.Guardfs("run", "--", "cat", "module000/package001/source_00002.go").Prints("line 1 2\n")
	})
}
