package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the unit of the times in /proc.
const tick = 10 * time.Millisecond

// usage is what a daemon and its children have used since it started.
type usage struct {
	cpu     time.Duration
	peakKiB int
}

// usageOf returns zero for pid 0, which stands for no daemon.
func usageOf(pid int) (usage, error) {
	if pid == 0 {
		return usage{}, nil
	}
	// This is the id that clock_getcpuclockid(3) gives. The clock counts in
	// nanoseconds, and includes threads that have ended.
	var clock unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &clock)
	stat := statFields(pid)
	if err != nil || exited(pid) || len(stat) < 15 {
		return usage{}, fmt.Errorf("the daemon (pid %d) has ended", pid)
	}
	reapedChildren := time.Duration(number(stat[13])+number(stat[14])) * tick
	total := usage{
		cpu:     time.Duration(clock.Nano()) + reapedChildren,
		peakKiB: number(procValue(fmt.Sprintf("/proc/%d/status", pid), "VmHWM")),
	}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		for child := range strings.FieldsSeq(readProc(list)) {
			// One that has just ended is counted later, among the reaped.
			used, _ := usageOf(number(child))
			total.cpu += used.cpu
			total.peakKiB += used.peakKiB
		}
	}
	return total, nil
}

// readProc returns nothing for a process that is gone.
func readProc(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// procValue finds a value in a file of "key: value" lines.
func procValue(path, key string) string {
	for line := range strings.Lines(readProc(path)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func number(text string) int {
	n, _ := strconv.Atoi(strings.TrimSuffix(text, " kB"))
	return n
}

// statFields returns the fields of /proc/PID/stat from the state on.
func statFields(pid int) []string {
	stat := readProc(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
}

func exited(pid int) bool {
	stat := statFields(pid)
	return len(stat) == 0 || stat[0] == "Z"
}

// busyTime is the CPU time that the whole machine has spent on work.
func busyTime() time.Duration {
	var user, nice, system int
	_, _ = fmt.Sscanf(readProc("/proc/stat"), "cpu %d %d %d", &user, &nice, &system)
	return time.Duration(user+nice+system) * tick
}

// window is how long something must rest to count as quiet. It is short, so
// that the loopback's one-second caches are still warm for the next step.
const window = 50 * time.Millisecond

// drain waits until the daemon has finished its background work.
func drain(ctx context.Context, pid int) error {
	const limit = time.Minute
	quiet := pid == 0 || await(ctx, limit, func() bool {
		before, _ := usageOf(pid)
		time.Sleep(window)
		after, _ := usageOf(pid)
		return after.cpu-before.cpu < window/50
	})
	if !quiet {
		return fmt.Errorf("the daemon was still busy %v after the workload", limit)
	}
	return nil
}

// settle writes dirty data out, and reports whether the machine then went idle.
func settle(ctx context.Context, patience time.Duration) bool {
	unix.Sync()
	allowed := tick * time.Duration(1+runtime.NumCPU()/16)
	return await(ctx, patience, func() bool {
		before := busyTime()
		time.Sleep(window)
		return busyTime()-before <= allowed
	})
}
