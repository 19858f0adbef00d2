package sandbox

import (
	"io"
	"os"
	"path/filepath"
)

// Seed is what a private directory that stands for a cache takes from the real
// one, if it lacks it. The paths are relative to both.
type Seed struct {
	Copies []string // files and directories
	Links  []string // symlinks to the real ones, which stay read-only
}

// seeding is a Seed with its two directories.
type seeding struct {
	Seed
	From, To string
}

// apply must run under the command's own restrictions: an earlier command has
// chosen the paths, and made all that is in To. What fails is left for the tool
// to download.
func (s seeding) apply() {
	each := func(paths []string, create func(from, to string, dir bool) error) {
		for _, path := range paths {
			from, to := filepath.Join(s.From, path), filepath.Join(s.To, path)
			if _, err := os.Lstat(to); err == nil {
				continue
			}
			info, err := os.Stat(from)
			if err != nil || !info.IsDir() && !info.Mode().IsRegular() || os.MkdirAll(filepath.Dir(to), 0o700) != nil {
				continue
			}
			// A kill must not leave half a copy under the name.
			partial := to + ".partial"
			if os.RemoveAll(partial) != nil || create(from, partial, info.IsDir()) != nil || os.Rename(partial, to) != nil {
				_ = os.RemoveAll(partial)
			}
		}
	}
	each(s.Links, func(from, to string, _ bool) error { return os.Symlink(from, to) })
	each(s.Copies, copyPath)
}

func copyPath(from, to string, dir bool) error {
	if dir {
		return os.CopyFS(to, os.DirFS(from))
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer copied.Close()
	_, err = io.Copy(copied, source)
	return err
}
