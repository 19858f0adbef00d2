package resume

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/statepath"
)

const (
	format = 1
	// life is how long an unused session is remembered.
	life = 30 * 24 * time.Hour
)

// Store holds one workspace's sessions.
type Store struct {
	root      *os.Root
	workspace string
}

type file struct {
	Format   int           `json:"format"`
	Session  string        `json:"session"`
	Observed []observation `json:"observed"`
}

type observation struct {
	Path api.Path  `json:"path"`
	Hash string    `json:"hash"`
	At   gate.Time `json:"at"`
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
	go func() {
		entries, _ := fs.ReadDir(root.FS(), ".")
		for _, entry := range entries {
			if info, err := root.Lstat(entry.Name()); err == nil && time.Since(info.ModTime()) > life {
				_ = root.Remove(entry.Name())
			}
		}
	}()
	return &Store{root: root, workspace: workspace}, nil
}

// Save replaces what is kept for a session.
func (s *Store) Save(session string, saved []gate.Saved) error {
	kept := file{Format: format, Session: session}
	for _, one := range saved {
		kept.Observed = append(kept.Observed, observation{api.Path(one.Path), fmt.Sprintf("%016x%016x", one.Hash.Hi, one.Hash.Lo), one.At})
	}
	text, err := json.Marshal(kept)
	if err != nil {
		return err
	}
	name := statepath.Session(s.workspace, session)
	if err := s.root.WriteFile(name+".new", text, 0o600); err != nil {
		return err
	}
	return s.root.Rename(name+".new", name)
}

// Load returns what is kept for a session, which may be nothing.
func (s *Store) Load(session string) ([]gate.Saved, error) {
	text, err := s.root.ReadFile(statepath.Session(s.workspace, session))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var kept file
	if err := json.Unmarshal(text, &kept); err != nil {
		return nil, err
	}
	if kept.Format != format {
		return nil, fmt.Errorf("format %d is from a later guardfs", kept.Format)
	}
	saved := make([]gate.Saved, len(kept.Observed))
	for i, one := range kept.Observed {
		saved[i] = gate.Saved{Path: string(one.Path), At: one.At}
		sum, err := hex.DecodeString(one.Hash)
		if err != nil || len(sum) != 16 {
			return nil, fmt.Errorf("%.40q is not a hash", one.Hash)
		}
		saved[i].Hash = gate.Hash{Hi: binary.BigEndian.Uint64(sum), Lo: binary.BigEndian.Uint64(sum[8:])}
	}
	return saved, nil
}
