package mount

import (
	"bytes"
	"runtime"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// loadMonitor tells whether other programs want every core. Polling for requests
// would then take their time, and use up the daemon's own share of it.
type loadMonitor struct {
	loadavg int // an open /proc/loadavg
	full    atomic.Bool
	others  float64 // a moving average; the supervisor's alone
}

func (c *loadMonitor) open() {
	c.loadavg, _ = unix.Open("/proc/loadavg", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	c.sample(1, 1)
}

// sample counts the runnable threads, less the daemon's own, into the average.
func (c *loadMonitor) sample(own int, weight float64) {
	var buf [128]byte
	n, _ := unix.Pread(c.loadavg, buf[:], 0)
	text, _, _ := bytes.Cut(buf[:max(n, 0)], []byte("/"))
	running, err := strconv.Atoi(string(text[bytes.LastIndexByte(text, ' ')+1:]))
	cores := runtime.NumCPU()
	c.others += weight * (float64(min(running-own, 2*cores)) - c.others)
	c.full.Store(err != nil || c.others > float64(cores)-0.5)
}
