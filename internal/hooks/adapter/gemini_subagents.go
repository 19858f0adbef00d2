package adapter

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Gemini CLI's payloads do not say whose call it is. So while sub-agents run, the
// call is looked up in each conversation's transcript. If none has it, it goes to
// one observer that stands for all those sub-agents.

// subagents is a directory with an entry for each one that is running. It lies in
// /dev/shm, which is the run's own.
type subagents string

func subagentsOf(session string) subagents {
	return subagents(fmt.Sprintf("/dev/shm/guardfs-gemini-%.8x", sha256.Sum256([]byte(session))))
}

// claims is a directory with an entry for each hook that a scheduled call has had.
func (s subagents) claims() string { return string(s) + "-claims" }

// add may fail, and the sub-agent's calls then count as its parent's.
func (s subagents) add(call string) {
	_ = os.MkdirAll(filepath.Join(string(s), call), 0o700)
}

// remove reports whether that was the last.
func (s subagents) remove(call string) bool {
	_ = os.Remove(filepath.Join(string(s), call))
	if os.Remove(string(s)) != nil {
		return false
	}
	_ = os.RemoveAll(s.claims())
	return true
}

// clear forgets those that were cancelled or denied, of which no hook tells.
func (s subagents) clear() {
	_ = os.RemoveAll(string(s))
	_ = os.RemoveAll(s.claims())
}

// observer names whose call it is, and reports whether that name stands for several.
func (s subagents) observer(p *geminiPayload) (name string, several bool) {
	var st unix.Stat_t
	if unix.Lstat(string(s), &st) != nil {
		return "", false
	}
	running, _ := os.ReadDir(string(s))
	since := time.Now()
	for _, entry := range running {
		if info, err := entry.Info(); err == nil && info.ModTime().Before(since) {
			since = info.ModTime()
		}
	}
	// A transcript's file system may count whole seconds.
	if call, ok := s.choose(p, p.scheduled(since.Truncate(time.Second))); ok {
		return call.observer, false
	}
	// tmpfs gives each new directory a new number.
	return fmt.Sprint("subagents-", st.Ino), len(running) > 1
}

// choose finds the payload's call. Equal calls each take one hook of each kind, in
// the order in which they are likely to run.
func (s subagents) choose(p *geminiPayload, calls []scheduledCall) (scheduledCall, bool) {
	calls = slices.DeleteFunc(calls, func(c scheduledCall) bool { return geminiCallID(c.Tool, c.Input) != p.call() })
	// The texts differ from the model's only if a hook or the user has amended them.
	if same := slices.DeleteFunc(slices.Clone(calls), func(c scheduledCall) bool { return c.Input.geminiTexts != p.Input.geminiTexts }); len(same) > 0 {
		calls = same
	}
	slices.SortStableFunc(calls, func(a, b scheduledCall) int {
		return cmp.Or(cmp.Compare(a.position, b.position), cmp.Compare(a.Time, b.Time))
	})
	for _, c := range calls {
		if s.claim(c, p.Event) {
			return c, true
		}
	}
	return scheduledCall{}, false
}

// claim reports whether the call has not had that hook before.
func (s subagents) claim(c scheduledCall, event string) bool {
	_ = os.Mkdir(s.claims(), 0o700) // It is there after the first.
	name := fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{c.observer, c.ID, c.Time, event})))
	return os.Mkdir(filepath.Join(s.claims(), name), 0o700) == nil
}
