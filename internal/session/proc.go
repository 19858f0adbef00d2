package session

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/gate"
)

// status is the part of /proc/PID/status that matters here.
type status struct {
	tgid, ppid int
	nested     bool // in a pid namespace below the daemon's
	noNewPrivs bool
}

// wholeFile is room for a status with the most groups that a process can have.
const wholeFile = 1 << 20

func procFile(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// readProc reads a file, up to about most bytes. os.ReadFile would spend five more system calls
// on each new process.
func readProc(pid int, name string, most int) ([]byte, error) {
	fd, err := unix.Open(procFile(pid, name), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	for size := 2048; ; size *= 8 {
		text := make([]byte, size)
		if n, err := unix.Pread(fd, text, 0); n < size || size >= most {
			return text[:max(n, 0)], err
		}
	}
}

// field returns one line of a status file. The kernel escapes a newline in the
// process's name, so a line cannot be forged.
func field(text []byte, key string) []byte {
	_, rest, _ := bytes.Cut(text, []byte("\n"+key+":\t"))
	value, _, _ := bytes.Cut(rest, []byte("\n"))
	return value
}

// InGroup reports whether a thread has the group, as its own or a supplementary one.
func InGroup(tid int32, gid uint32) bool {
	text, _ := readProc(int(tid), "status", wholeFile)
	ids := strings.Fields(string(field(text, "Gid")))
	groups := append(strings.Fields(string(field(text, "Groups"))), ids[max(len(ids)-1, 0):]...)
	return slices.Contains(groups, strconv.FormatUint(uint64(gid), 10))
}

func readStatus(pid int) (status, error) {
	text, err := readProc(pid, "status", wholeFile)
	if err != nil {
		return status{}, err
	}
	s := status{nested: bytes.ContainsRune(field(text, "NSpid"), '\t'), noNewPrivs: string(field(text, "NoNewPrivs")) == "1"}
	if s.tgid, err = strconv.Atoi(string(field(text, "Tgid"))); err != nil {
		return status{}, err
	}
	s.ppid, err = strconv.Atoi(string(field(text, "PPid")))
	return s, err
}

// startTime returns when a process began, rounded up to the kernel's tick.
func startTime(pid int) (gate.Time, error) {
	const tick, startField = 10 * time.Millisecond, 19 // counted after the name
	text, err := readProc(pid, "stat", wholeFile)
	if err != nil {
		return 0, err
	}
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	if len(fields) <= startField {
		return 0, fmt.Errorf("short %s", procFile(pid, "stat"))
	}
	ticks, err := strconv.ParseInt(string(fields[startField]), 10, 64)
	if err != nil {
		return 0, err
	}
	var uptime unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime); err != nil {
		return 0, err
	}
	now := time.Now().UnixNano()
	return gate.Time(min(now, now-uptime.Nano()+(ticks+1)*int64(tick))), nil
}
