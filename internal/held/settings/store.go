package settings

import (
	"fmt"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/held"
	"guardfs/internal/statepath"
)

const (
	// MaxSize bounds the files that are held whole.
	MaxSize = 16 << 20
	// MaxStateSize bounds a state file.
	MaxStateSize = 256 << 20
)

// Store is the settings that a workspace's runs have changed. Its paths are
// relative to the real root.
type Store struct {
	actual *containment.Root
	store  *held.Store
	dir    string
	lock   *os.File
}

// Open opens a workspace's store in the state directory. The caller keeps actual, which is "/".
func Open(actual *containment.Root, state, workspace string) (*Store, error) {
	s := &Store{actual: actual, dir: statepath.HeldSettings(state, workspace)}
	err := os.MkdirAll(path.Dir(s.dir), 0o700)
	if err == nil {
		s.lock, err = os.OpenFile(s.dir+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err == nil {
		if s.store, err = held.OpenAt(state, statepath.HeldSettings(".", workspace)); err != nil {
			s.lock.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the held settings (%w): make $XDG_STATE_HOME/guardfs writable", api.Cause(err))
	}
	return s, nil
}

// Records returns the directory that changes whenever a layer does.
func Records(state, workspace, layer string) string {
	return path.Join(statepath.HeldSettings(state, workspace), layer, held.RecordsDir)
}

// Close releases the store.
func (s *Store) Close() {
	s.store.Close()
	s.lock.Close()
}

// Layer is the settings that runs with one set of rights have changed.
type Layer struct {
	actual *containment.Root
	held   *held.Layer
	// Session is named in the records that are written.
	Session string
}

// With runs use on a layer, which need not exist, while no other process uses the store.
func (s *Store) With(name string, use func(Layer) error) error {
	err := error(unix.EINTR)
	for err == unix.EINTR {
		err = unix.Flock(int(s.lock.Fd()), unix.LOCK_EX)
	}
	if err != nil {
		return fmt.Errorf("cannot lock the held settings (%w): put $XDG_STATE_HOME on a local disk", err)
	}
	defer func() { _ = unix.Flock(int(s.lock.Fd()), unix.LOCK_UN) }() // it cannot fail
	layer, err := s.store.Load(name, s.actual)
	if err != nil {
		return err
	}
	defer layer.Close()
	if layer.Len() > 0 {
		defer layer.Sweep()
	}
	return use(Layer{actual: s.actual, held: layer})
}

// Paths returns the held files at and below a path.
func (l Layer) Paths(top string) []string { return l.held.Paths(top) }

// Relative returns an absolute path as the store has it.
func Relative(name string) string { return path.Clean("./" + strings.TrimPrefix(name, "/")) }

func (l Layer) read(name string) (File, error) {
	files, err := l.held.Files()
	if err != nil {
		return File{}, err
	}
	return Read(files, name, MaxStateSize)
}

func (l Layer) save(name string, f File) error {
	files, err := l.held.Files()
	if err != nil {
		return err
	}
	// What has no record may be left from a file or a directory of that name.
	if !l.held.Has(name) && !l.held.Leads(name) {
		if err := l.held.Erase(name); err != nil {
			return err
		}
	}
	if f.Exists() {
		f.Mode |= 0o600 // the commands must be able to read it
	}
	return Replace(files, name, f)
}

// drop makes a path the real one's again.
func (l Layer) drop(name string) error {
	if !l.held.Has(name) {
		return nil
	} else if err := l.held.Release(name); err != nil || l.held.Leads(name) {
		return err
	}
	return l.held.Erase(name)
}
