package work

import (
	"maps"
	"strings"
	"time"

	"guardfs/containment"
	"guardfs/internal/git/command"
	"guardfs/internal/versions"
)

// `rm -r` may remove a nested repository's .git before its files, which would then all pass for work.

// doomed is a repository that a process has begun to remove, as it was then.
type doomed struct {
	pid     int
	top     string
	at      int64
	changes map[string]command.Scope
}

// maxDoomed is how many are remembered.
const maxDoomed = 8

// WillRemove comes before a process removes a path.
func (l *Ledger) WillRemove(pid int, path string) {
	top, _, inGit := strings.Cut(path+"/", "/.git/")
	if !inGit || l.findDoomed(pid, top, true) != nil {
		return
	}
	d := &doomed{pid: pid, top: top, at: time.Now().UnixNano()}
	repo := l.Repos.Around(top)
	if repo == nil || repo.InWorkspace() != top {
		return
	}
	d.changes = l.Changes(repo, command.Unstaged|command.Untracked, command.Pathspec{})
	maps.DeleteFunc(d.changes, func(file string, _ command.Scope) bool { return l.Committed(file) }) // only its time has changed
	l.mu.Lock()
	defer l.mu.Unlock()
	l.doomed = append(l.doomed[max(0, len(l.doomed)-maxDoomed+1):], d)
}

// findDoomed returns the process's repository at a path, or unless exactly the nearest above it.
func (l *Ledger) findDoomed(pid int, path string, exactly bool) (found *doomed) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, d := range l.doomed {
		if d.pid == pid && (d.top == path || !exactly && containment.Within(d.top, path)) && (found == nil || len(d.top) > len(found.top)) {
			found = d
		}
	}
	return found
}

// WasClean reports whether a file held no work when the process began to remove its repository.
func (l *Ledger) WasClean(pid int, s versions.Locked) bool {
	d := l.findDoomed(pid, s.Paths[0], false)
	return d != nil && d.changes[s.Paths[0]] == 0 && s.Stamp.Ctime < d.at
}
