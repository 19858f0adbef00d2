package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/statepath"
)

// standIn is where the command's copies are when nothing can be mounted. It has a
// directory for each of the HeldVariables. The zero standIn has none.
//
// Stand-ins are numbered, so that a path which an agent has noted mostly works in its
// next run. Run and the helper share a lock on one while they use it.
type standIn struct {
	Dir string
	// Mirrors maps each directory in it to the real one, to whose other entries it has symlinks.
	Mirrors map[string]string
	// Links are more symlinks, by their paths.
	Links map[string]string
	lock  *os.File
}

// addStandIn moves the files that a variable leads to into a stand-in. If none can
// be had, they stay as the rules have them.
func (p *plan) addStandIn(s Spec, a areas, h host, files []statePlan) {
	for _, variable := range slices.Sorted(maps.Keys(s.HeldVariables)) {
		actual := filepath.Clean(s.HeldVariables[variable])
		planned := func(path string) int {
			return slices.IndexFunc(files, func(file statePlan) bool { return file.Path == h.locate(path).path })
		}
		if !slices.ContainsFunc(s.Held, func(path string) bool { return below(actual, filepath.Clean(path)) && planned(path) >= 0 }) {
			continue
		}
		if p.StandIn.Dir == "" && p.StandIn.take(statepath.StandIns(a.heldStore.State)) != nil {
			return
		}
		top := filepath.Join(p.StandIn.Dir, variable)
		p.HeldStore, p.StandIn.Mirrors[top] = a.heldStore, actual
		p.moveVariables(top, map[string]string{variable: ""})
		for _, path := range slices.Concat(s.State, s.Held) {
			path = filepath.Clean(path)
			name := rebase(path, actual, top)
			// Once its variable is set, Claude Code looks for ~/.claude.json in ~/.claude.
			beside := filepath.Dir(path) == filepath.Dir(actual) && slices.Contains(s.State, path)
			if beside {
				name = filepath.Join(top, filepath.Base(path))
			}
			if i := planned(path); i >= 0 && (beside || below(actual, path)) {
				p.addStandInCopy(files[i], name)
			} else if beside {
				p.StandIn.Links[name] = path
			}
		}
	}
}

func (p *plan) addStandInCopy(file statePlan, name string) {
	if slices.ContainsFunc(p.State, func(other statePlan) bool { return containment.Within(other.Copy, name) }) {
		return
	}
	p.State = append(p.State, statePlan{Path: file.Path, Copy: name, Top: filepath.Dir(name), Scratch: true, Keys: file.Keys, Held: file.Held, Dir: file.Dir})
	p.StandIn.mirror(filepath.Dir(name))
}

// mirror notes a directory below one of Mirrors, and returns the real one.
func (s *standIn) mirror(dir string) string {
	if s.Mirrors[dir] == "" {
		s.Mirrors[dir] = filepath.Join(s.mirror(filepath.Dir(dir)), filepath.Base(dir))
	}
	return s.Mirrors[dir]
}

func lockStandIn(dir string, how int) (*os.File, error) {
	lock, err := os.OpenFile(dir+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lock.Fd()), how|unix.LOCK_NB); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// take makes the first stand-in that is free, and removes those that killed runs have left.
func (s *standIn) take(parent string) error {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	for n := 0; ; n++ {
		dir := filepath.Join(parent, strconv.Itoa(n))
		if unused := unix.Access(dir+".lock", unix.F_OK) != nil; unused && s.lock != nil {
			return nil
		}
		lock, err := lockStandIn(dir, unix.LOCK_EX)
		if errors.Is(err, unix.EWOULDBLOCK) || err != nil && s.lock != nil {
			continue
		} else if err != nil {
			return err
		}
		// The directory is a new one, so the rules of an earlier run do not open it.
		if os.RemoveAll(dir) != nil || s.lock != nil {
			lock.Close()
			continue
		}
		if err := errors.Join(os.Mkdir(dir, 0o700), unix.Flock(int(lock.Fd()), unix.LOCK_SH)); err != nil {
			return errors.Join(err, lock.Close())
		}
		*s = standIn{dir, map[string]string{}, map[string]string{}, lock}
	}
}

func (s *standIn) release() {
	if s.lock != nil {
		s.lock.Close()
	}
}

// hold keeps the stand-in for the helper, which outlives a killed Run, until remove.
func (s *standIn) hold() (remove func()) {
	if s.Dir != "" {
		s.lock, _ = lockStandIn(s.Dir, unix.LOCK_SH) // build reports it
	}
	return func() {
		if s.lock != nil {
			_ = os.RemoveAll(s.Dir) // or else the next run does
			s.release()
		}
	}
}

// build makes all but the content of the copies.
func (s *standIn) build(copies []statePlan) (err error) {
	if s.Dir != "" && s.lock == nil {
		err = errors.New("it cannot be locked")
	}
	links := map[string]string{}
	for dir, actual := range s.Mirrors {
		entries, _ := os.ReadDir(actual) // a missing one has none
		for _, entry := range entries {
			links[filepath.Join(dir, entry.Name())] = filepath.Join(actual, entry.Name())
		}
		err = errors.Join(err, os.MkdirAll(dir, 0o700))
	}
	maps.Copy(links, s.Links)
	for _, file := range copies {
		if delete(links, file.Copy); file.Dir {
			err = errors.Join(err, os.MkdirAll(file.Copy, 0o700))
		}
	}
	for name, to := range links {
		if failed := os.Symlink(to, name); !errors.Is(failed, fs.ErrExist) {
			err = errors.Join(err, failed)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot copy the agent's settings to %s (%w): check that disk, or empty sandbox.held_variables", quote(s.Dir), err)
	}
	return nil
}
