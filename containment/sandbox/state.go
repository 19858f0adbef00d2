package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/held/settings"
)

// swapTries is how often a copy or a real file may change under a sync before that gives up.
const swapTries = 10

// copies are the State and Held paths. The command changes a private copy of each
// as it likes, and the helper carries the changes across.
type copies struct {
	actual  *containment.Root // "/", as it is outside
	held    HeldStore
	store   *settings.Store   // nil if nothing can be held
	mirrors map[string]string // those of the standIn

	mu   sync.Mutex // guards all in list
	list []*privateCopy
}

// privateCopy is a real file or directory, and the command's copy of it.
type privateCopy struct {
	statePlan
	top     *containment.Root // statePlan.Top
	initial []entry           // its entries at the start
	link    int               // the symlink that leads to the copy, if one does

	// last is what each file held after the last sync, by its path from the copy.
	last    map[string]settings.File
	refused []string // keys that could not be held
	clashed bool
}

// openCopies holds on to the real files, before they are covered.
func openCopies(p plan) (*copies, error) {
	c := &copies{held: p.HeldStore, mirrors: p.StandIn.Mirrors}
	if len(p.State) == 0 {
		return c, nil
	}
	var tree int
	var err error
	if p.Backend == Namespaces {
		// A copy of the mounts stays writable when the originals no longer are.
		tree, err = takeSource(step{Source: "/"}, false)
	} else {
		tree, err = openPath("/")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open / for the state files: %w", err)
	}
	c.actual = containment.RootAt(tree)
	for _, planned := range p.State {
		c.list = append(c.list, &privateCopy{statePlan: planned, last: map[string]settings.File{}})
	}
	if c.held.State != "" {
		c.store, err = settings.Open(c.actual, containment.ProcPath(tree)+c.held.State, c.held.Workspace)
	}
	return c, err
}

// start copies the files in and keeps both sides in step from then on.
func (c *copies) start(private *store) error {
	for _, p := range c.list {
		top, err := openPath(p.Top)
		if err == nil {
			p.top = containment.RootAt(top)
			err = errors.Join(p.keepLink(private), p.noteStart())
		}
		if err == nil {
			// One file in a directory must not keep the command from starting.
			if err = c.sync(p); err != nil && p.Dir {
				fmt.Fprintf(os.Stderr, "guardfs: cannot copy all of %s into the sandbox: %v\n", quote(p.Path), err)
				continue
			}
		}
		if err != nil {
			return fmt.Errorf("cannot copy %s into the sandbox: %w", quote(p.Path), err)
		}
	}
	for _, p := range c.list {
		p.initial = listEntries(p.top)
	}
	c.startWatching()
	return nil
}

// name returns the path of one of the copy's files from its top.
func (p *privateCopy) name(file string) string {
	return filepath.Join(".", strings.TrimPrefix(p.Copy, p.Top), file)
}

func (p *privateCopy) realName(file string) string {
	return settings.Relative(filepath.Join(p.Path, file))
}

func (c *copies) sync(p *privateCopy) error {
	if c.store == nil || !p.Held && len(p.Keys) == 0 {
		return p.syncFile(".", func(last, now settings.File) (settings.Outcome, error) { return p.save(c.actual, last, now) })
	}
	return c.store.With(c.held.Layer, func(l settings.Layer) error {
		if l.Session = c.held.Session; p.Held {
			return p.syncHeld(c.actual, l)
		}
		return p.syncFile(".", func(last, now settings.File) (settings.Outcome, error) {
			return l.ReconcileKeys(p.realName("."), p.Keys, last, now)
		})
	})
}

// syncFile hands one file's change to reconcile, and gives the copy what comes back.
func (p *privateCopy) syncFile(file string, reconcile func(last, now settings.File) (settings.Outcome, error)) (err error) {
	limit := int64(settings.MaxStateSize)
	if p.Held {
		limit = settings.MaxSize
	}
	for range swapTries {
		var found settings.File
		if found, err = settings.Read(p.top, p.name(file), limit); err != nil {
			return err
		}
		now := found
		// Removing a state file changes nothing. Nor may a file be removed that a live run has covered.
		if !now.Exists() && (!p.Held || p.link != 0) {
			now = p.last[file]
		}
		var outcome settings.Outcome
		if outcome, err = reconcile(p.last[file], now); errors.Is(err, settings.ErrChanged) {
			continue
		} else if err != nil {
			return err
		}
		if p.last[file], p.clashed = now, p.clashed || outcome.Clashed; outcome.Next.Equal(now) {
			return nil
		}
		if err = settings.Swap(p.top, p.name(file), found, outcome.Next, settings.Volatile); err == nil {
			p.last[file] = outcome.Next
		}
		if !errors.Is(err, settings.ErrChanged) {
			break
		}
	}
	return err
}

// save copies whichever side of a state file has changed over the other, and the
// inside wins a tie. With no store, a change to one of its Keys is left out.
func (p *privateCopy) save(root *containment.Root, last, now settings.File) (settings.Outcome, error) {
	actual, err := settings.Read(root, p.realName("."), settings.MaxStateSize)
	switch {
	case err != nil || now.Equal(last) && !actual.Exists():
		return settings.Outcome{Next: now}, err
	case now.Equal(last):
		return settings.Outcome{Next: actual}, nil
	case len(p.Keys) > 0:
		rest, changed, err := settings.Separate(actual.Content, now.Content, p.Keys)
		if err != nil {
			return settings.Outcome{}, err
		}
		for key := range changed {
			p.refused = append(p.refused, quote(string(key)))
		}
		now.Content = rest
	}
	return settings.Outcome{Next: now}, settings.Save(root, p.realName("."), actual, now)
}

// finish saves each file, and names what the command left that is not kept.
func (c *copies) finish(stderr io.Writer) {
	c.mu.Lock() // for good, so that no copy is under way at exit
	var lost []string
	for _, p := range c.list {
		if err := c.sync(p); err != nil {
			fmt.Fprintf(stderr, "guardfs: cannot save %s: %v\n", quote(p.Path), err)
		}
		if slices.Sort(p.refused); len(p.refused) > 0 {
			fmt.Fprintf(stderr, "guardfs: %s was saved without the change to %s (sandbox.state_keys), which this run cannot hold: make that change outside guardfs\n",
				quote(p.Path), strings.Join(slices.Compact(p.refused), ", "))
		}
		if p.clashed {
			fmt.Fprintf(stderr, "guardfs: this run's change to %s replaced one that another run made at the same time: check it with `guardfs held diff`\n", quote(p.Path))
		}
		for _, now := range listEntries(p.top) {
			path := filepath.Join(p.Top, now.name)
			companion := slices.ContainsFunc(c.list, func(q *privateCopy) bool { return strings.HasPrefix(path, q.Copy) })
			path = filepath.Join(cmp.Or(c.mirrors[p.Top], p.Top), now.name)
			if p.Scratch && !companion && !slices.Contains(p.initial, now) && !slices.Contains(lost, quote(path)) {
				lost = append(lost, quote(path))
			}
		}
	}
	if len(lost) > 0 {
		fmt.Fprintf(stderr, "guardfs: not kept, being outside the writable roots: %s; create it first and pass it with --writable\n",
			strings.Join(lost, ", "))
	}
}

// list returns a directory's entries, or none. It follows no symlink.
func list(root *containment.Root, dir string) []os.DirEntry {
	fd, err := root.Open(dir, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	entries, _ := os.ReadDir(containment.ProcPath(fd))
	return entries
}

// entry is a name in a directory. In a stand-in, a file can take the place of a symlink.
type entry struct {
	name string
	kind os.FileMode
}

func listEntries(dir *containment.Root) (entries []entry) {
	for _, one := range list(dir, ".") {
		entries = append(entries, entry{one.Name(), one.Type()})
	}
	return entries
}
