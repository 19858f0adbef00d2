package daemon

import (
	"cmp"
	"maps"
	"slices"
	"sync"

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

// held is a draft that a daemon holds.
type held struct {
	// turn is held to start, apply or drop the draft, and shared to read it.
	turn  sync.RWMutex
	draft *draft.Draft // nil once it is dropped
	// site serves it, at an address of its own. Another follows one that has ended.
	site  *daemon
	users sync.WaitGroup // the sites that still have its root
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
	for _, one := range k.roster.Lost() {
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

func (d *daemon) holdings() map[draft.Name]*held {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.drafts)
}

func (h *held) describe() api.Draft {
	one := api.Draft{Name: string(h.draft.Name), Started: h.draft.Started}
	one.Bytes, one.Limit = h.draft.Usage()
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
	if h := k.holdings()[name]; h != nil {
		turn := lock(&h.turn)
		turn.Lock()
		defer turn.Unlock()
		if h.draft != nil {
			return work(h)
		}
	}
	_, err := k.roster.Missing(name)
	return err
}

func alone(turn *sync.RWMutex) sync.Locker { return turn }

func (k keeper) Open(name draft.Name, limit int64) (opened api.Draft, err error) {
	// It may be applied or discarded between the two steps.
	for found := false; !found; {
		if err := k.create(name, limit); err != nil {
			return opened, err
		}
		err = k.with(name, alone, func(h *held) error {
			found = true
			err := k.ready(h, limit)
			opened = h.describe()
			return err
		})
	}
	return opened, err
}

// ready has a draft served, with room for at least limit bytes.
func (k keeper) ready(h *held, limit int64) error {
	switch now, _ := h.state(); now {
	case aside:
		return api.Errorf(gate.IOError, "the mount of the draft %s was removed under its live runs. End them, then retry.", h.draft.Name)
	case exiting:
		if err := k.serveDraft(h); err != nil {
			return err
		}
	}
	return h.draft.Grow(limit)
}

// create starts a draft, unless the daemon holds one of that name.
func (k keeper) create(name draft.Name, limit int64) (err error) {
	h := &held{}
	h.turn.Lock()
	defer h.turn.Unlock()
	k.mu.Lock()
	_, exists := k.drafts[name]
	switch {
	case k.phase != serving:
		err = server.ErrLeaving()
	case exists:
	case len(k.drafts) >= maxDrafts:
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
	if lost, err := k.roster.Missing(name); lost {
		return err
	}
	if err := k.address.checkLayer(); err != nil {
		return err
	}
	fresh, err := k.ws.NewDraft(name, limit)
	if err != nil {
		return api.Errorf(gate.IOError, "%v.", err)
	}
	if err := k.roster.Enter(name); err != nil {
		fresh.Close()
		return api.Errorf(gate.IOError, "%v.", err)
	}
	h.draft = fresh
	if err := k.serveDraft(h); err != nil {
		k.drop(h, "could not be mounted")
		return err
	}
	return nil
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
		site.mount.Close(site.ws.Close)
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
		landed, err = apply.Draft(k.ws, c, h.draft, q, func() error {
			err := h.quiet()
			frozen = err == nil
			return err
		})
		if !frozen {
			return err
		}
		if err == nil && landed.Whole {
			k.drop(h, "applied")
		} else if failed := k.ready(h, 0); failed != nil {
			k.log.WithError(failed).Warn("the draft stays without a mount until its next run")
		}
		return err
	})
	return landed, err
}

func (k keeper) Discard(name draft.Name) (discarded api.Draft, err error) {
	found := false
	err = k.with(name, alone, func(h *held) error {
		found = true
		if err := h.quiet(); err != nil {
			return err
		}
		discarded = h.describe()
		k.drop(h, "discarded")
		return nil
	})
	if !found && k.roster.Strike(name) {
		return api.Draft{Name: string(name), Lost: true}, nil
	}
	return discarded, err
}

func errLive(name draft.Name, runs int) error {
	return api.Errorf(gate.PermissionDenied, "the draft %s is in use (live runs: %d). Let them end, then retry.", name, runs)
}

// quiet ends the draft's site, so that nothing changes the draft any more.
func (h *held) quiet() error {
	site := h.site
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
	k.roster.Strike(gone.Name)
	k.forget(gone.Name)
	k.log.WithField("draft", string(gone.Name)).Info(why)
	// A program that is still looking at its mount keeps it until it leaves.
	go func() {
		h.users.Wait()
		gone.Close()
	}()
}
