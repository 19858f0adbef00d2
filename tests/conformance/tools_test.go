package conformance

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"guardfs/tests/harness"
)

// fioJobs each write a file, and read it back against checksums.
var fioJobs = map[string]string{
	"buffered":  "--ioengine=psync --rw=randwrite --bsrange=512-64k --fsync=256",
	"unaligned": "--ioengine=sync --rw=write --bsrange=1k-200k --bs_unaligned",
	"growing":   "--ioengine=sync --rw=write --bs=64k --fallocate=none",
	"mixed":     "--ioengine=pvsync --rw=randwrite --bs=16k --verify_backlog=32 --numjobs=2",
	"direct":    "--ioengine=psync --rw=randwrite --bsrange=4k-256k --direct=1",
	"async":     "--ioengine=libaio --rw=randwrite --bs=32k --direct=1 --iodepth=16",
	"mmap":      "--ioengine=mmap --rw=randwrite --bs=4k",
}

func TestFioUnderRun(t *testing.T) {
	harness.Run(t, func(w *harness.World) { underRun(w).fio() })
}

// A job that is a process calls setsid, which on a plain mount makes it a
// stranger to the file that fio laid out for it.
func TestFioOnAMount(t *testing.T) {
	harness.Run(t, func(w *harness.World) { mounted(w).fio("--thread") })
}

func (t target) fio(flags ...string) {
	for name, options := range fioJobs {
		job := slices.Concat([]string{"fio", "--name=" + name, "--size=" + sized("8m", "64m"),
			"--verify=crc32c", "--verify_fatal=1", "--verify_state_save=0"}, strings.Fields(options), flags)
		verify := func(on target, more ...string) {
			r := on.run(slices.Concat(job, more, []string{"--directory=" + on.dir})...).OK()
			if !strings.Contains(r.Stdout, "READ: bw=") {
				t.w.Errorf("nothing was read back: %s", r)
			}
		}
		verify(t)
		// The page cache could hide a write that never reached the real file.
		verify(bare(t.w), "--verify_only")
	}
}

// stressors are those of stress-ng's file system class that work in the given
// directory. Most others act on the machine: its mounts, caches, /proc or /dev.
// chattr, fiemap, inode-flags and verity need ioctls that a mount lacks.
var stressors = []string{
	"access", "chdir", "chmod", "chown", "copy-file", "dentry", "dir", "dirdeep", "dirmany", "dnotify",
	"fallocate", "fcntl", "file-ioctl", "filename", "flock", "fpunch", "fsize", "hdd", "inotify", "lease",
	"link", "locka", "lockf", "lockofd", "mknod", "open", "rename", "symlink", "sync-file", "touch", "utime", "xattr",
}

// stressLimits keep the disk from filling, and the cleaning up short.
const stressLimits = "--chdir-dirs 64 --copy-file-bytes 128m --dentries 256 --dir-dirs 256 " +
	"--fallocate-bytes 4m --hdd-bytes 4m --sync-file-bytes 4m"

var (
	stressComplaint = regexp.MustCompile(`stress-ng: (fail|error|warn).*|.*skipp(ing|ed).*`)
	stoppedEarly    = regexp.MustCompile(`.*dirdeep: WARNING: finished prematurely.*`)
)

func TestStressNG(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		mount := mounted(w)
		// Stressors run together, which is quicker and also mixes their requests.
		for group := range slices.Chunk(stressors, sized(8, 2)) {
			// A busy machine can start a stressor after its time is up, and dirdeep stops
			// when the disk's count of free inodes moves. A fault in the mount would repeat.
			for seconds := sized(1, 5); len(group) > 0; seconds *= 2 {
				argv := append(strings.Fields(stressLimits), "--temp-path", mount.dir, "--verify", "--metrics-brief", "--timeout", strconv.Itoa(seconds))
				for _, name := range group {
					argv = append(argv, "--"+name, sized("1", "2"))
				}
				r := mount.run(append([]string{"stress-ng"}, argv...)...)
				output := r.Stdout + r.Stderr
				if complaints := stressComplaint.FindAllString(stoppedEarly.ReplaceAllString(output, ""), 10); r.Status != 0 || len(r.Notices()) > 0 || complaints != nil {
					w.Errorf("not clean: %q in %s", complaints, r)
				}
				group = slices.DeleteFunc(slices.Clone(group), func(name string) bool {
					return regexp.MustCompile(`\] `+name+` +\d+ `).MatchString(output) && (name != "dirdeep" || !stoppedEarly.MatchString(output))
				})
				if len(group) > 0 && seconds >= sized(8, 40) {
					w.Fatalf("%v did not run: %s", group, r)
				}
			}
		}
	})
}

// dbench exits with 0 after many failures. It reports each by its line in the load file.
var dbenchComplaint = regexp.MustCompile(`(?mi)^[\[(]\d+[\])].*|.*(error|failed).*`)

func TestDbench(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		mount := mounted(w)
		r := mount.run("dbench", "-D", mount.dir, "-t", sized("3", "60"), sized("2", "8")).OK()
		// dbench takes semaphore 0, a machine's first, for a failure, and carries on.
		output := strings.Replace(r.Stdout+r.Stderr, "failed to create barrier semaphore", "", 1)
		if complaints := dbenchComplaint.FindAllString(output, 10); complaints != nil || !strings.Contains(r.Stdout, "\nThroughput ") {
			w.Errorf("not clean: %q in %s", complaints, r)
		}
	})
}
