package adapter

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Gemini CLI's payloads do not say whose call it is. But the main conversation
// waits for its sub-agents, so a call that comes while one runs is taken to be
// theirs. Those that run at the same time are one observer.

// subagents is a directory with an entry for each one that is running. It lies in
// /dev/shm, which is the run's own.
type subagents string

func subagentsOf(session string) subagents {
	return subagents(fmt.Sprintf("/dev/shm/guardfs-gemini-%.8x", sha256.Sum256([]byte(session))))
}

// add may fail, and the sub-agent's calls then count as its parent's.
func (s subagents) add(call string) {
	_ = os.MkdirAll(filepath.Join(string(s), call), 0o700)
}

// remove reports whether that was the last.
func (s subagents) remove(call string) bool {
	_ = os.Remove(filepath.Join(string(s), call))
	return os.Remove(string(s)) == nil
}

// clear forgets those that were cancelled or denied, of which no hook tells.
func (s subagents) clear() { _ = os.RemoveAll(string(s)) }

// observer names those that are running, and reports whether they are several.
func (s subagents) observer() (name string, several bool) {
	var st unix.Stat_t
	if unix.Lstat(string(s), &st) != nil {
		return "", false
	}
	running, _ := os.ReadDir(string(s))
	// tmpfs gives each new directory a new number.
	return fmt.Sprint("subagent-", st.Ino), len(running) > 1
}
