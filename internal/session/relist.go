package session

import (
	"reflect"

	"guardfs/internal/rules/policy"
)

// Relist gives a run, and the runs inside it, the gate's lists anew. Each keeps its
// gate's mode, and a process that has used the mount keeps its role.
func (r *Run) Relist(lists policy.Gate) {
	if r.outer != nil {
		return // it has its session's lists, and may not choose others
	}
	t := r.table
	renewed := map[*Rights]*Rights{}
	t.mu.RLock()
	for _, p := range t.pidfds {
		for run := p.run; run.within(r); run = run.outer {
			renewed[run.rights] = nil
		}
	}
	t.mu.RUnlock()
	for old := range renewed {
		p := old.Policy
		p.Gate = lists
		p.Gate.Mode = old.Policy.Gate.Mode
		if reflect.DeepEqual(p.Gate, old.Policy.Gate) {
			continue
		}
		rights := t.newRights(p)
		rights.LinksScanned.Store(old.LinksScanned.Load())
		rights.Explain = old.Explain
		rights.SetProtection(old.Protection())
		renewed[old] = rights
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	renew := func(rights **Rights) {
		if next := renewed[*rights]; next != nil {
			*rights = next
		}
	}
	renew(&r.session.rights)
	for _, p := range t.pidfds {
		for run := p.run; run.within(r); run = run.outer {
			renew(&run.rights)
		}
		if p.identity != nil && p.run.within(r) {
			id := *p.identity
			renew(&id.Rights)
			p.identity = &id
		}
	}
}

func (r *Run) within(outer *Run) bool { return r != nil && (r == outer || r.outer.within(outer)) }
