package sandbox

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// grace is how long a process may outlast the command: the last of a
	// pipeline, or git's maintenance, is about to end by itself.
	grace = 300 * time.Millisecond
	// maxNamed is how many programs the line about them names.
	maxNamed = 5
)

// endBackground ends all that the command has left running, and says so.
func endBackground(stderr io.Writer) {
	if allEnd(time.Now().Add(grace)) {
		return
	}
	var names []string
	for _, child := range children() {
		names = append(names, quote(child.name))
	}
	endAll()
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > maxNamed {
		names = append(names[:maxNamed], "and others")
	}
	if len(names) > 0 {
		fmt.Fprintf(stderr, "guardfs: ended what the command left running: %s. To keep a server running, give it a run of its own.\n", strings.Join(names, ", "))
	}
}

// allEnd reaps children, and reports whether the last has gone in time.
func allEnd(deadline time.Time) bool {
	for time.Now().Before(deadline) {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil)
		if err == unix.ECHILD {
			return true
		} else if pid == 0 {
			time.Sleep(time.Millisecond)
		}
	}
	return false
}

func endAll() {
	if os.Getpid() == 1 {
		// The kernel would do this at our exit, but state must be saved after it.
		_ = unix.Kill(-1, unix.SIGKILL)
	} else {
		killDescendants(func(process) bool { return true })
	}
}
