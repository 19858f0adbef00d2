package git

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// state maps each part of the work tree and the repository to its content.
type state map[string]string

// walk visits the workspace, and the place where a layout may keep git's directory.
func (s *scene) walk(visit func(path string, entry fs.DirEntry)) {
	s.Helper()
	for _, root := range []string{s.Workspace, s.Outside} {
		s.Must(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if entry.Name() == "objects" {
				return fs.SkipDir
			}
			visit(path, entry)
			return nil
		}))
	}
}

// state covers files, refs, reflogs, locks and operations in progress. It leaves
// out objects, the draft of a message, and the index's stat data.
func (s *scene) state() state {
	s.Helper()
	parts := state{"the index": s.Start(s.Command("git", "-C", s.top, "ls-files", "--stage")).Wait().OK().Stdout}
	s.walk(func(path string, entry fs.DirEntry) {
		switch name := entry.Name(); {
		case name == "index" || name == "COMMIT_EDITMSG":
		case entry.Type().IsRegular():
			parts[path] = s.Stat(path).Mode().String() + " " + s.Read(path)
		case strings.HasPrefix(name, "rebase-") || name == "sequencer":
			parts[path] = "a directory"
		}
	})
	return parts
}

// unchangedSince ends the test if anything differs from before.
func (s *scene) unchangedSince(before state, cause any) {
	s.Helper()
	after := s.state()
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, part := range slices.Sorted(maps.Keys(all)) {
		if before[part] != after[part] {
			s.Fatalf("%s went from %.600q to %.600q after: %v", part, before[part], after[part], cause)
		}
	}
}

// unlocked ends the test if a lock file is left.
func (s *scene) unlocked() {
	s.Helper()
	s.walk(func(path string, _ fs.DirEntry) {
		if strings.HasSuffix(path, ".lock") && strings.Contains(path, "/.git/") {
			s.Fatalf("%s is left", path)
		}
	})
}

// idle ends the test if a lock is left or an operation is in progress.
func (s *scene) idle() {
	s.Helper()
	s.unlocked()
	s.walk(func(path string, entry fs.DirEntry) {
		if slices.Contains([]string{"rebase-merge", "rebase-apply", "sequencer", "MERGE_HEAD", "CHERRY_PICK_HEAD"}, entry.Name()) {
			s.Fatalf("%s is left", path)
		}
	})
}
