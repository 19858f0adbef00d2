package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// createProtected makes each protected path that the command could otherwise
// create, because only a name that exists can carry a mount. They stay:
// removing one would uncover it in every other sandbox that is running.
func createProtected(s Spec) error {
	l := locator{}
	writable := l.existing(slices.Concat(s.Writable, s.Git.Writable)...)
	paths := slices.Concat(s.ReadOnly, s.heldReadOnly(l))
	for dir := range s.Git.Filtered {
		paths = append(paths, dir+"/")
	}
	for _, path := range paths {
		p := l.locate(path)
		if p.exists || !withinAny(writable, p.base) || s.InWorkspace(p.path) {
			continue
		}
		err := createEmpty(p.path, strings.HasSuffix(path, "/"))
		// EROFS: an outer sandbox has already made it impossible to create.
		if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, unix.EROFS) {
			return fmt.Errorf("cannot protect %s (%w): create it, or take it out of the policy", quote(path), errors.Unwrap(err))
		}
	}
	return nil
}

func createEmpty(path string, dir bool) error {
	if dir {
		return os.MkdirAll(path, 0o700)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	// No bytes at all would be a syntax error to the program that reads it.
	if filepath.Ext(path) == ".json" {
		_, err = file.WriteString("{}\n")
	}
	return err
}
