package draft

import (
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/containment/sandbox"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/subtree"
	"guardfs/internal/draft/snapshot"
	"guardfs/internal/gitrepo"
	"guardfs/internal/rules/classify"
	"guardfs/internal/rules/policy"
)

// Origin is the real directory of a workspace, and where its drafts are.
type Origin struct {
	Dir    string
	Root   *containment.Root
	Repos  *gitrepo.Repos
	Roster Roster
	// Runtime is a private directory in memory.
	Runtime string
}

// startAttempts is how often a draft is begun again because git has moved on.
const startAttempts = 4

// Start begins a draft that does not exist. In memory, the policy bounds its changes.
func (o Origin) Start(name Name, p policy.Policy, inMemory bool) (d *Draft, err error) {
	for attempt := 1; ; attempt++ {
		if d, err = o.start(name, p, inMemory); !errors.Is(err, snapshot.ErrMoved) || attempt == startAttempts {
			return d, err
		}
	}
}

func (o Origin) start(name Name, p policy.Policy, inMemory bool) (_ *Draft, err error) {
	d := o.draft(name, inMemory)
	if err := o.Roster.enter(name, inMemory); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			d.Close()
			o.Roster.Strike(name)
			o.Roster.Sweep()
		}
	}()
	if err := d.mount(); err != nil {
		return nil, err
	}
	d.Started = time.Now()
	r := record{Format: format, Started: d.Started, Based: d.Started, Scratch: p.Gate.Scratch}
	from := snapshot.Source{Dir: o.Dir, Root: o.Root, Repos: o.Repos, Classes: classify.New(o.Root, o.Repos, policy.Gate{Scratch: r.Scratch})}
	repos, err := snapshot.Take(from, d.base, inMemory)
	if errors.Is(err, unix.ENOSPC) {
		return nil, fmt.Errorf("there is no room for the draft's copy of the sources (%w). Make room, or have git ignore what is large", err)
	} else if err != nil {
		return nil, fmt.Errorf("no draft can be made: %w", err)
	}
	for _, repo := range repos {
		r.Repos = append(r.Repos, Repo{Repo: repo})
		if !inMemory {
			err = errors.Join(err, makeOpaque(d.base, string(repo.GitDir)))
		}
	}
	if !inMemory {
		r.Unsynced = subtree.Boot()
	}
	d.record.Store(&r)
	if err = errors.Join(err, d.resembleTop(), d.load(), d.amend(func(*record) {})); err == nil && inMemory {
		d.overhead, _ = d.memory()
		err = d.resize(int64(p.Draft.MaxMiB) << 20)
	}
	return d, err
}

// Open opens a draft that is on the disk.
func (o Origin) Open(name Name) (_ *Draft, err error) {
	d := o.draft(name, false)
	r, err := readRecord(d.storage)
	if err != nil {
		return nil, err
	} else if r.Unsynced != "" && r.Unsynced != subtree.Boot() {
		return nil, fmt.Errorf("the machine went down just as the draft %s began, before its copy of the sources was on the disk. "+
			"Take any changes from %s, then run: guardfs draft discard %[1]s", name, api.Path(d.storage+"/"+upperDir))
	}
	d.Started = r.Started
	d.record.Store(&r)
	if err = d.mount(); err == nil {
		err = errors.Join(subtree.Remove(d.temp), d.load())
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (o Origin) draft(name Name, inMemory bool) *Draft {
	d := &Draft{Name: name, dir: o.Dir, real: o.Root, temp: o.Runtime, bases: map[string]*base{}, spare: keptInAll,
		pins: map[filestate.ID]pin{}, origins: map[uint64]uint64{}}
	if !inMemory {
		d.storage = o.Roster.Path(name)
		d.temp = d.storage + "/temp"
	}
	return d
}

func (d *Draft) mount() (err error) {
	lower, err := d.real.Open(".", unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(lower)
	if !d.InMemory() {
		if d.lock, err = lockStorage(d.storage, d.Name); err != nil {
			return err
		}
	}
	switch d.overlay, err = mountOverlay(d.dir, lower, d.storage, sandbox.MemoryLimit(math.MaxInt64)); {
	case errors.As(err, new(unfit)) && !d.InMemory():
		return errStorage(d.storage, err)
	case err != nil:
		return fmt.Errorf("no draft can be made of %s: %w. Drafts need overlayfs from Linux 5.12, or 6.6 in memory, "+
			"and root or user namespaces. Use a copy such as a git worktree instead", api.Path(d.dir), err)
	}
	d.view, d.volumes = containment.RootAt(d.overlay[viewFD]), volumesBelow(lower, d.overlay)
	// No hard link can be made through the helper's own mounts.
	top := d.storage
	if d.InMemory() {
		top = d.StateDir()
	}
	if d.files, err = os.OpenRoot(top); err != nil {
		return err
	} else if d.upper, err = containment.OpenRoot(top + "/" + upperDir); err != nil {
		return err
	}
	d.base, err = containment.OpenRoot(top + "/" + baseDir)
	return err
}

func errStorage(storage string, cause error) error {
	return fmt.Errorf("%s cannot hold a draft: %w. Add --in-memory, or set XDG_STATE_HOME to a directory outside the workspace, "+
		"on a local file system such as ext4, xfs or btrfs", api.Path(storage), cause)
}

// load reads what a draft needs to know of its base.
func (d *Draft) load() error {
	d.baseRepos = gitrepo.New(d.base, d.dir)
	d.sources = classify.New(d.real, d.baseRepos, policy.Gate{Scratch: d.record.Load().Scratch})
	return d.readBases()
}

func (d *Draft) resembleTop() error {
	return within(d.base, ".", func(base int) error {
		return within(d.upper, ".", func(upper int) error { return snapshot.Resemble(base, upper) })
	})
}

// within runs step on a directory.
func within(root *containment.Root, dir string, step func(fd int) error) error {
	fd, err := root.Open(dir, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return step(fd)
}
