package held

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"guardfs/internal/api"
	"guardfs/internal/statepath"
)

// Store is the held changes of one workspace.
type Store struct {
	// state stays open, since its path may come to lead through the daemon's own mount.
	state *os.Root
	dir   string
}

// Open opens a workspace's store in the state directory, which exists. It makes nothing.
func Open(state, workspace string) (*Store, error) {
	return OpenAt(state, statepath.Held(".", workspace))
}

// OpenAt is Open for the store at a path from the state directory.
func OpenAt(state, dir string) (*Store, error) {
	root, err := os.OpenRoot(state)
	if err != nil {
		return nil, err
	}
	return &Store{state: root, dir: dir}, nil
}

// Close releases the store. Its layers are closed already.
func (s *Store) Close() { s.state.Close() }

// Layers returns the names of the layers on the disk.
func (s *Store) Layers() ([]string, error) {
	names, err := s.names(s.dir)
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, reviewName) }), err
}

func (s *Store) names(dir string) (names []string, _ error) {
	entries, err := fs.ReadDir(s.state.FS(), dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, s.unreadable(dir, err)
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, nil
}

// write replaces a file with a value as JSON, in one step.
func (s *Store) write(name string, value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		err = s.state.MkdirAll(path.Dir(name), 0o700)
	}
	if err == nil {
		err = s.state.WriteFile(name+".new", text, 0o600)
	}
	if err != nil {
		return err
	}
	return s.state.Rename(name+".new", name)
}

func (s *Store) unreadable(name string, err error) error {
	return fmt.Errorf("cannot read the held changes in %s: %w", api.Path(path.Join(s.state.Name(), name)), api.Cause(err))
}
