package loop

import (
	"slices"

	"guardfs/gate"
)

const maxTrails, maxTrail = 4096, 256

// trail is what an agent's calls have found and left in one file. Outside a call
// it may put back one of those contents, as /rewind does, but none from before
// someone else's latest change.
type trail struct {
	// first and latest are the times of others' last change, as of its first call and its latest.
	first, latest gate.Time
	hashes        []gate.Hash
}

// Passed notes a version that a writing call found or left.
func (a *Agent) Passed(path string, v *gate.Version) {
	a.mu.Lock()
	defer a.mu.Unlock()
	t, others := a.trails[path], v.OthersChanged(a.author.Session)
	if t == nil {
		if len(a.trails) == maxTrails {
			return
		}
		t = &trail{first: others}
		a.trails[path] = t
	}
	if t.latest != others {
		t.latest, t.hashes = others, nil
	}
	if hash, ok := v.Hash(); ok && !slices.Contains(t.hashes, hash) {
		t.hashes = append(latest(t.hashes, maxTrail-1), hash)
	}
}

// Rewinds reports whether the process is the agent, outside any call, at a file that
// its calls have written. Shared is set if someone else has changed it since the first.
func (p *Process) Rewinds(path string, v *gate.Version) (rewinds, shared bool) {
	if p.Command != nil || p.Call != nil {
		return false, false
	}
	a := p.Agent
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.trails[path]
	return t != nil, t != nil && v.OthersChanged(a.author.Session) != t.first
}

// Held reports whether the file had that content since someone else last changed it.
func (a *Agent) Held(path string, v *gate.Version, content gate.Hash) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.trails[path]
	return t != nil && t.latest == v.OthersChanged(a.author.Session) && slices.Contains(t.hashes, content)
}
