package daemon

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control/server"
	"guardfs/internal/draft"
	"guardfs/internal/draft/apply"
	"guardfs/internal/rules/policy"
	"guardfs/internal/statepath"
	"guardfs/internal/workspace"
)

// maxDrafts bounds a workspace's drafts. Each takes one of the user's inotify
// instances, of which there are 128 by default.
const maxDrafts = 32

// held is a draft that a daemon has open.
type held struct {
	// turn is held to start, apply or drop the draft, and shared to read it.
	turn  sync.RWMutex
	draft *draft.Draft // nil once it is dropped
	// site serves it, at an address of its own. Another follows one that has ended.
	site  *daemon
	users sync.WaitGroup // the sites that still have its root
	// inMemory is set before it is entered in the daemon's drafts.
	inMemory bool
	// settling is set to have it on the disk, a while after it began or a run ended.
	settling *time.Timer
}

// keeper implements server.Drafts for the real directory's daemon.
type keeper struct{ *daemon }

func (d *daemon) Drafts() server.Drafts { return keeper{d} }

// Roster returns the record of a workspace's drafts.
func Roster(workspace string) draft.Roster {
	return draft.Roster(statepath.Roster(statepath.Dir(), workspace))
}

func (k keeper) List() []api.Draft {
	all := map[string]api.Draft{}
	for _, one := range k.roster.List() {
		all[one.Name] = one
	}
	for name, h := range k.holdings() {
		h.turn.RLock()
		if delete(all, string(name)); h.draft != nil {
			all[string(name)] = h.describe()
		}
		h.turn.RUnlock()
	}
	return slices.SortedFunc(maps.Values(all), func(a, b api.Draft) int { return cmp.Compare(a.Name, b.Name) })
}

func (k keeper) Measure() {
	for _, h := range k.holdings() {
		h.turn.RLock()
		if h.draft != nil {
			_ = h.draft.Measure() // or else the last size is listed
		}
		h.turn.RUnlock()
	}
}

func (d *daemon) holdings() map[draft.Name]*held {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.drafts)
}

func (h *held) describe() api.Draft {
	one := h.draft.Describe()
	var now phase
	if now, one.Runs = h.state(); now == serving {
		one.Socket, one.Mountpoint = h.site.info.Socket, h.site.info.Mountpoint
	}
	return one
}

func (h *held) state() (now phase, runs int) {
	if h.site == nil {
		return exiting, 0
	}
	h.site.mu.Lock()
	defer h.site.mu.Unlock()
	return h.site.phase, h.site.runs
}

// with runs work on a draft that exists, with its turn taken by lock.
func (k keeper) with(name draft.Name, lock func(*sync.RWMutex) sync.Locker, work func(*held) error) error {
	if stored, _, _ := k.roster.Stored(name); stored {
		if err := k.load(name, nil, false); err != nil {
			return err
		}
	}
	if h := k.holdings()[name]; h != nil {
		turn := lock(&h.turn)
		turn.Lock()
		defer turn.Unlock()
		if h.draft != nil {
			return work(h)
		}
	}
	_, _, err := k.roster.Stored(name)
	return cmp.Or[error](err, api.Errorf(gate.Aborted, "the draft %s has just been replaced. Retry.", name))
}

func alone(turn *sync.RWMutex) sync.Locker { return turn }

func (k keeper) Open(name draft.Name, p policy.Policy, inMemory bool) (opened api.Draft, err error) {
	// It may be applied or discarded between the two steps.
	for found := false; !found; {
		if err := k.load(name, &p, inMemory); err != nil {
			return opened, err
		}
		err = k.with(name, alone, func(h *held) error {
			if found = true; inMemory && !h.inMemory {
				return api.Errorf(api.BadRequest, "the draft %s is on the disk. Leave --in-memory out, or choose another name.", name)
			}
			err := cmp.Or(k.ready(h), h.draft.Grow(int64(p.Draft.MaxMiB)<<20))
			opened = h.describe()
			return err
		})
	}
	return opened, err
}

// ready has a draft served.
func (k keeper) ready(h *held) error {
	switch now, _ := h.state(); now {
	case aside:
		return api.Errorf(gate.IOError, "the mount of the draft %s was removed under its live runs. End them, then retry.", h.draft.Name)
	case exiting:
		return k.serveDraft(h)
	default:
		return nil
	}
}

// load opens a draft, unless the daemon holds one of that name. With a policy it starts one that is missing.
func (k keeper) load(name draft.Name, p *policy.Policy, inMemory bool) (err error) {
	if k.holdings()[name] != nil && p == nil {
		return nil
	}
	stored, lost, _ := k.roster.Stored(name)
	h := &held{inMemory: inMemory && !stored}
	h.turn.Lock()
	defer h.turn.Unlock()
	names := map[string]bool{}
	for _, one := range k.roster.List() {
		names[one.Name] = true
	}
	k.mu.Lock()
	_, exists := k.drafts[name]
	for other := range k.drafts {
		names[string(other)] = true
	}
	switch {
	case k.phase != serving:
		err = server.ErrLeaving()
	case exists:
	case !stored && !lost && len(names) >= maxDrafts:
		err = api.Errorf(gate.TooLarge, "the workspace has %d drafts already. Apply or discard one. See: guardfs draft list", maxDrafts)
	default:
		k.drafts[name] = h
	}
	k.mu.Unlock()
	if exists || err != nil {
		return err
	}
	defer func() {
		if err != nil && k.holdings()[name] == h {
			k.forget(name)
		}
	}()
	// Starting afresh would pass for carrying on.
	stored, lost, missing := k.roster.Stored(name)
	if lost || !stored && p == nil {
		return missing
	} else if err := k.address.checkLayer(); err != nil {
		return err
	}
	origin := draft.Origin{Dir: k.ws.Dir(), Root: k.ws.Root(), Repos: k.ws.Ledger().Repos, Roster: k.roster, Runtime: k.address.Runtime}
	if stored {
		h.draft, err = origin.Open(name)
	} else {
		h.draft, err = origin.Start(name, *p, inMemory)
	}
	if err != nil {
		h.draft = nil
		return api.Errorf(gate.IOError, "%v.", err)
	}
	if h.settling = time.AfterFunc(settleDelay, func() { k.settle(h) }); stored {
		return nil
	} else if err = k.serveDraft(h); err != nil {
		k.drop(h, "could not be mounted")
	}
	return err
}

// settleDelay keeps the sync of a new draft out of the way of its first command.
const settleDelay = 3 * time.Second

func (k keeper) settle(h *held) {
	h.turn.RLock()
	d := h.draft
	if d != nil {
		h.users.Add(1)
		defer h.users.Done()
	}
	if h.turn.RUnlock(); d != nil {
		if err := d.Settle(); err != nil && k.holdings()[d.Name] == h {
			k.log.WithError(err).WithField("draft", string(d.Name)).Warn("a draft may not be on the disk")
		}
	}
}

// countRun keeps the daemon for a run in a draft.
func (k keeper) countRun(h *held, delta int) {
	k.mu.Lock()
	k.draftRuns += delta
	k.usedLocked()
	unmounted := k.unmounted
	k.mu.Unlock()
	if delta < 0 {
		if h.settling.Reset(settleDelay); unmounted {
			go k.stepAside("the last run in its drafts has ended")
		}
	}
}

func (k keeper) forget(name draft.Name) {
	k.mu.Lock()
	delete(k.drafts, name)
	k.usedLocked()
	unmounted := k.unmounted
	k.mu.Unlock()
	if unmounted {
		go k.stepAside("its last draft is gone")
	}
}

// serveDraft gives a draft a mount and a socket, as the real directory has.
func (k keeper) serveDraft(h *held) error {
	config := Config{Workspace: k.info.Workspace, Runtime: api.Path(k.address.Runtime), draft: h.draft, Plain: k.plain}
	config.countRun = func(delta int) { k.countRun(h, delta) }
	// Whoever finds the mount without being under a run may only read.
	plain := config.Plain.Unpack()
	plain.Containment = policy.Containment{Mode: containment.ReadOnly}
	config.Plain = policy.Pack(plain)
	site, err := start(config, k.log.WithField("draft", string(h.draft.Name)))
	if err != nil {
		return err
	}
	h.site = site
	k.mu.Lock()
	defer k.mu.Unlock()
	k.sites = append(k.sites, site)
	h.users.Go(func() {
		<-site.done
		k.mu.Lock()
		k.sites = slices.DeleteFunc(k.sites, func(other *daemon) bool { return other == site })
		k.mu.Unlock()
		site.server.Drain()
		site.mount.Close(site.closeWorkspace)
	})
	return nil
}

func (k keeper) Diff(c workspace.Caller, name draft.Name, paths []api.Path, answer api.Answer) error {
	// A pager may take its time, so it does not keep the turn.
	var d *draft.Draft
	var users *sync.WaitGroup
	if err := k.with(name, (*sync.RWMutex).RLocker, func(h *held) error {
		d, users = h.draft, &h.users
		users.Add(1)
		return nil
	}); err != nil {
		return err
	}
	defer users.Done()
	return apply.Diff(k.ws, c, d, paths, answer)
}

func (k keeper) Apply(c workspace.Caller, name draft.Name, q apply.Request) (landed apply.Result, err error) {
	err = k.with(name, alone, func(h *held) (err error) {
		if _, runs := h.state(); runs > 0 && !q.DryRun {
			return errLive(name, runs)
		}
		// A draft that cannot land keeps its sessions, and what they have read.
		frozen := false
		landed, err = apply.Draft(k.views, c, h.draft, q, func() error {
			err := h.quiet()
			frozen = err == nil
			return err
		})
		if !frozen {
			return err
		}
		if err == nil && landed.Whole {
			k.drop(h, "applied")
		} else if failed := k.ready(h); failed != nil {
			k.log.WithError(failed).Warn("the draft stays without a mount until its next run")
		}
		return err
	})
	return landed, err
}

func (k keeper) Update(c workspace.Caller, name draft.Name) (steps []api.Step, err error) {
	err = k.with(name, alone, func(h *held) (err error) {
		if err = k.ready(h); err == nil {
			steps, err = apply.Update(k.ws, h.site.ws, c, h.draft)
		}
		return err
	})
	return steps, err
}

func (k keeper) Discard(name draft.Name) (discarded api.Draft, err error) {
	if h := k.holdings()[name]; h != nil {
		h.turn.Lock()
		defer h.turn.Unlock()
		if h.draft != nil {
			if err = h.quiet(); err == nil {
				discarded = h.describe()
				k.drop(h, "discarded")
			}
			return discarded, err
		}
	}
	// It need not be opened, and perhaps cannot be.
	discarded, _ = k.roster.Describe(name)
	if err = k.roster.Discard(name); err == nil {
		go k.roster.Sweep()
	}
	return discarded, err
}

func errLive(name draft.Name, runs int) error {
	return api.Errorf(gate.PermissionDenied, "the draft %s is in use (live runs: %d). Let them end, then retry.", name, runs)
}

// quiet ends the draft's site, so that nothing changes the draft any more.
func (h *held) quiet() error {
	site := h.site
	if site == nil {
		return nil
	}
	site.end("its draft is applied or discarded", func() bool { return site.runs == 0 })
	if now, runs := h.state(); now != exiting {
		return errLive(h.draft.Name, runs)
	}
	site.server.Drain()
	return nil
}

func (k keeper) drop(h *held, why string) {
	gone := h.draft
	h.draft = nil
	h.settling.Stop()
	k.roster.Strike(gone.Name)
	k.forget(gone.Name)
	k.log.WithField("draft", string(gone.Name)).Info(why)
	// A program that is still looking at its mount keeps it until it leaves.
	go func() {
		h.users.Wait()
		gone.Close()
		k.roster.Sweep()
	}()
}
