package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

func reap(pid int) (status unix.WaitStatus) {
	for {
		if _, err := unix.Wait4(pid, &status, unix.WALL, nil); err != unix.EINTR {
			return status
		}
	}
}

func exitStatus(status unix.WaitStatus) int {
	if status.Signaled() {
		return statusSignal + int(status.Signal())
	}
	return status.ExitStatus()
}

// process is what /proc says of a process's origin.
type process struct {
	pid, parent int
	name        string
	started     uint64 // in clock ticks since boot
}

// after reports whether p started later than other.
func (p process) after(other process) bool {
	return p.started > other.started || p.started == other.started && p.pid > other.pid
}

func readProcess(pid int) (process, error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return process{}, err
	}
	// The name, in parentheses, can hold anything.
	end := bytes.LastIndexByte(stat, ')')
	fields := bytes.Fields(stat[end+1:])
	const parent, started = 1, 19
	if len(fields) <= started {
		return process{}, unix.ESRCH
	}
	p := process{pid: pid, name: string(stat[bytes.IndexByte(stat, '(')+1 : end])}
	_, err = fmt.Sscan(string(fields[parent])+" "+string(fields[started]), &p.parent, &p.started)
	return p, err
}

// children lists this process's children. Their pids cannot be reused until
// this process reaps them, so they are safe to kill.
func children() []process {
	entries, _ := os.ReadDir("/proc")
	var found []process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, err := readProcess(pid); err == nil && p.parent == os.Getpid() {
				found = append(found, p)
			}
		}
	}
	return found
}

// killDescendants ends the children of this subreaper that doomed picks, then
// those that it inherits from them, until none is left that it may signal.
func killDescendants(doomed func(process) bool) {
	for {
		if unix.Waitid(unix.P_ALL, 0, nil, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil) == unix.ECHILD {
			return
		}
		var killed []int
		for _, child := range children() {
			if doomed(child) && unix.Kill(child.pid, unix.SIGKILL) == nil {
				killed = append(killed, child.pid)
			}
		}
		if len(killed) == 0 {
			return
		}
		for _, pid := range killed {
			reap(pid)
		}
	}
}
