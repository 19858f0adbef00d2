package resume

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"guardfs/gate"
	"guardfs/internal/rules/policy"
	"guardfs/internal/statepath"
)

const (
	format = 1
	// life is how long an unused session is remembered.
	life = 30 * 24 * time.Hour
	// maxFiles is how many sessions a pruning leaves, of all the user's workspaces.
	maxFiles = 16 << 10
	// pruneEvery is how many saves may pass between two prunings.
	pruneEvery = 1 << 10
)

// Store holds one workspace's sessions. It is not safe for concurrent use.
type Store struct {
	root      *os.Root
	workspace string
	// daemon tells this Store's evictions from those of any other.
	daemon string
	saves  int
}

// Session is what is kept of a session.
type Session struct {
	// Began is 0 if that is not known.
	Began    gate.Time
	Observed []gate.Saved
	// Evicted is nil unless the Store that loads the session also saved it.
	Evicted *Evicted
}

// Evicted is what a session keeps for as long as its daemon lives.
type Evicted struct {
	Marks []gate.Mark
	// Policy is that of its latest run, if it has had one.
	Policy *policy.Policy
	Scopes map[string]Scope
}

// Scope is what one of a session's scopes knows.
type Scope struct {
	Observed []gate.Saved
	Marks    []gate.Mark
}

// Open opens the store in guardfs's state directory, and drops old sessions.
func Open(state, workspace string) (*Store, error) {
	dir := statepath.Sessions(state)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	go prune(root)
	return &Store{root: root, workspace: workspace, daemon: rand.Text()}, nil
}

// prune removes the files that are too old, and the oldest of too many.
func prune(root *os.Root) {
	type saved struct {
		name string
		age  time.Duration
	}
	var all []saved
	entries, _ := fs.ReadDir(root.FS(), ".")
	now := time.Now()
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			all = append(all, saved{entry.Name(), now.Sub(info.ModTime())})
		}
	}
	slices.SortFunc(all, func(a, b saved) int { return cmp.Compare(a.age, b.age) })
	for i, one := range all {
		if i >= maxFiles || one.age > life {
			_ = root.Remove(one.name)
		}
	}
}

// Save replaces what is kept for a session.
func (s *Store) Save(name string, session Session) error {
	text, err := json.Marshal(encode(name, s.daemon, session))
	if err != nil {
		return err
	}
	path := statepath.Session(s.workspace, name)
	if err := s.root.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	err = s.root.Rename(path+".new", path)
	if s.saves++; s.saves%pruneEvery == 0 {
		go prune(s.root)
	}
	return err
}

// Load returns what is kept for a session, which may be nothing.
func (s *Store) Load(name string) (Session, error) {
	text, err := s.root.ReadFile(statepath.Session(s.workspace, name))
	if errors.Is(err, fs.ErrNotExist) {
		return Session{}, nil
	} else if err != nil {
		return Session{}, err
	}
	var kept file
	if err := json.Unmarshal(text, &kept); err != nil {
		return Session{}, err
	}
	if kept.Format != format {
		return Session{}, fmt.Errorf("format %d is from a later guardfs", kept.Format)
	}
	return kept.decode(s.daemon), nil
}
