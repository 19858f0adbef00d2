package session

import (
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/rules/classify"
	"guardfs/internal/rules/policy"
	"guardfs/internal/rules/protect"
)

// Rights is a policy, ready for use.
type Rights struct {
	Policy policy.Policy
	Rules  containment.Rules
	// Explain writes a line to a process's stderr. It is nil outside a run.
	Explain func(pid int, line string)

	// Classifier is set by the table's owner.
	Classifier *classify.Classifier
	// LinksScanned is set once hard links have been looked for on its behalf.
	LinksScanned atomic.Bool

	// The same rights for a request that narrows the mode, made when first asked for.
	asReadOnly, asWorkspaceWrite atomic.Pointer[Rights]

	protection atomic.Pointer[protect.Rules]
	roles      map[string]gate.Role
	everyone   gate.Role
}

// compiledPolicies is how many policies are kept compiled, at about 60 KB each.
const compiledPolicies = 8

// compiledRights holds unused rights for the latest policies, the latest first.
type compiledRights struct {
	mu     sync.Mutex
	recent []*Rights
}

// newRights returns rights that share all that never changes with others of the same policy.
func (t *Table) newRights(p policy.Policy) *Rights {
	c := &t.compiled
	c.mu.Lock()
	defer c.mu.Unlock()
	var shared *Rights
	if i := slices.IndexFunc(c.recent, func(r *Rights) bool { return reflect.DeepEqual(r.Policy, p) }); i >= 0 {
		shared = c.recent[i]
		c.recent = slices.Delete(c.recent, i, i+1)
	} else {
		shared = t.compile(p)
	}
	c.recent = slices.Insert(c.recent[:min(len(c.recent), compiledPolicies-1)], 0, shared)
	r := &Rights{Policy: shared.Policy, Rules: shared.Rules, Classifier: shared.Classifier, roles: shared.roles, everyone: shared.everyone}
	r.protection.Store(shared.Protection())
	return r
}

func (t *Table) compile(p policy.Policy) *Rights {
	r := &Rights{
		Policy: p,
		Rules:  containment.NewRules(p.Containment.Mode, t.dir, p.Containment.Writable),
		roles:  map[string]gate.Role{},
	}
	for _, name := range p.Gate.Viewers {
		if name == "*" {
			r.everyone = gate.Viewer
		}
		r.roles[name] = gate.Viewer
	}
	for _, name := range p.Gate.Searchers {
		r.roles[name] |= gate.Searcher
	}
	for _, name := range p.Gate.Shells {
		r.roles[name] |= gate.Shell
	}
	for _, name := range p.Gate.Builders {
		r.roles[name] |= gate.Builder
	}
	for _, name := range p.Gate.Wrappers {
		r.roles[name] |= wrapper
	}
	for _, name := range p.Gate.Agents {
		r.roles[name] = gate.Agent
	}
	rules := protect.New(p.Protect, t.dir)
	rules.Writable = p.WritableRoots()
	r.protection.Store(rules)
	t.equip(r)
	return r
}

// Protection returns the protected and hidden paths.
func (r *Rights) Protection() *protect.Rules { return r.protection.Load() }

// SetProtection replaces them with a newer reading of the repository.
func (r *Rights) SetProtection(rules *protect.Rules) { r.protection.Store(rules) }

// narrow returns the rights in a mode that is no wider. A request that asks for
// read-only can write nothing, not even the session's writable roots.
func (t *Table) narrow(r *Rights, mode containment.Mode) *Rights {
	p, cached := r.Policy, &r.asWorkspaceWrite
	if p.Containment.Mode = mode; mode == containment.ReadOnly {
		p.Containment.Writable, p.Containment.Limit, cached = nil, "", &r.asReadOnly
	}
	if cached.Load() == nil {
		cached.Store(t.newRights(p))
	}
	return cached.Load()
}

// Endow gives a policy to the named session of an outside caller, if no run has
// given it one. It reports whether the caller's rights are out of date.
func (t *Table) Endow(c Caller, load func() (policy.Policy, error)) (bool, error) {
	if c.Rights != t.plain || !c.Session.named || !c.Identified() {
		return false, nil
	}
	p, err := load()
	if err != nil {
		return false, err
	}
	rights := t.newRights(p)
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.Session.rights == t.plain {
		c.Session.rights = rights
	}
	return true, nil
}
