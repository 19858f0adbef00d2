package protect

import (
	"bytes"

	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
)

// The protected paths that a session may write, if what they then hold is harmless.

func read(fd int) ([]byte, error) { return filestate.Read(fd, MaxContent+1) }

func (c Checker) readPath(path string) ([]byte, error) {
	return filestate.ReadPath(c.Root, path, MaxContent+1)
}

// mayHold judges the content of the file at from, for the path to. The paths are
// held exclusively, so a handle that is open on it is checked again before its
// next write.
func (c Checker) mayHold(from, to string, g Guard, old []byte) error {
	fd, err := c.Root.Open(from, unix.O_PATH)
	if err == unix.ENOENT {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	file, err := filestate.Describe(fd)
	switch {
	case err != nil:
		return err
	case !file.IsFile() || file.Links != 1:
		return protected(to, g.Rule+", so it must be a regular file with one name")
	}
	c.Writes.AwaitWrite(from, file.ID, c.Locked[:])
	content, err := read(fd)
	if err != nil {
		return err
	}
	return c.mayContain(to, g, old, content)
}

func (c Checker) mayContain(path string, g Guard, old, content []byte) error {
	if g.Kind != Sealed {
		if objection := c.Rules.Objection(g.Kind, path, old, content); objection != "" {
			return protected(path, objection)
		}
		return nil
	}
	const gitsChunk = 16 << 10
	twin, err := c.readPath(g.Twin)
	if err != nil || !bytes.HasPrefix(twin, content) || len(content) != len(twin) && len(content)%gitsChunk != 0 {
		return protected(path, g.Rule)
	}
	return nil
}

// Watched is a protected path whose content decides.
type Watched struct {
	Guard
	Path string
}

// Write judges writing to a file. It returns the names at which each write
// must be judged by its result.
func (c Checker) Write(paths []string) (watch []Watched, err error) {
	if err := c.Alter(paths, unix.S_IFREG); err != nil {
		return nil, err
	}
	for _, path := range paths {
		if g := c.guard(path, unix.S_IFREG); g.Kind != Free {
			watch = append(watch, Watched{g, path})
		}
	}
	return watch, nil
}

// Edit judges an edit in place of a file that is Watched, by the content that
// result makes of the old one.
func (c Checker) Edit(watch []Watched, fd int, result func(old []byte, limit int64) []byte) error {
	old, err := read(fd)
	if err != nil {
		return err
	}
	content := result(old, MaxContent)
	for _, w := range watch {
		// A refused write after it would leave the settings lost.
		if w.Kind == Config && len(content) < len(old) {
			return protected(w.Path, w.Rule+", which git config can change but nothing may truncate")
		}
		if err := c.mayContain(w.Path, w.Guard, old, content); err != nil {
			return err
		}
	}
	return nil
}

// Fill judges putting a new file with that content at each of the paths.
func (c Checker) Fill(paths []string, content []byte) error {
	watch, err := c.Write(paths)
	for i := 0; i < len(watch) && err == nil; i++ {
		old, _ := c.readPath(watch[i].Path) // there may be none
		err = c.mayContain(watch[i].Path, watch[i].Guard, old, content)
	}
	return err
}
