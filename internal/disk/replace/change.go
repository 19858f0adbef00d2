package replace

import (
	"cmp"
	"errors"
	"os"

	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
)

// The conflicts. Each continues a sentence about a path.
var (
	ErrChanged = errors.New("someone else changed it afterwards")
	ErrOpen    = errors.New("it is open for writing in a program, whose next writes would be lost. End that program first")
)

// OwnerAll is the rights that a directory needs while it is filled.
const OwnerAll = 0o700

// A Change brings one path from one state to another. A directory takes the place
// of nothing, and only nothing takes a directory's.
type Change struct {
	Path string
	// From, if set, is where Found is. It moves to Path, where nothing is.
	From string
	// Found is what must be there, and Want what is to be. With a zero Ctime, a
	// file is known by its inode, size and time alone.
	Found, Want filestate.State

	// A wanted file has Content, or is another name of the file at LinkTo. That
	// is one that an earlier change made, or else the very file in Want.
	Content Content
	LinkTo  string
	// SameContent is set if only the mode or the owner is to change.
	SameContent bool
	// KeepTime gives a file the time in Want, and not the present.
	KeepTime bool
	// Plain makes it as a process would: it gets the rights that it is made with,
	// and a read-only directory refuses it.
	Plain bool
	// IfEmpty makes it no failure if a directory stays because other files are in it.
	IfEmpty bool
	// Unrecorded leaves a new file out of the history, so that no undo removes it.
	Unrecorded bool
	// Joined makes it and the next change one step, which no session can see half made.
	Joined bool
}

// Content returns a file with the content. Create makes an empty one.
type Content func(create func() (*File, error)) (*File, error)

// Filled returns the Content that fill writes. The sum may be zero.
func Filled(fill func(to *os.File) (filestate.Sum, error)) Content {
	return func(create func() (*File, error)) (*File, error) {
		f, err := create()
		if err != nil {
			return nil, err
		}
		if f.Sum, err = fill(f.File); err != nil {
			f.Close()
			return nil, err
		}
		return f, nil
	}
}

// Type returns the kind of thing that arrives, or else leaves.
func (c *Change) Type() api.FileType { return cmp.Or(c.Want.Type(), c.Found.Type()) }

// Inverse returns what takes back a move, or the making or removal of a directory.
func (c *Change) Inverse() (Change, bool) {
	if c.From != "" {
		return Change{Path: c.From, From: c.Path, Found: c.Found}, true
	}
	return Change{Path: c.Path, Found: c.Want, Want: c.Found}, !c.SameContent && cmp.Or(c.Want, c.Found).IsDir()
}

// Finds reports whether now is what the change expects to find.
func (c *Change) Finds(now filestate.State) bool {
	switch found := c.Found; {
	case now.Kind() != found.Kind():
		return false
	case now.IsFile():
		return now.Unmodified(found) && (found.Ctime == 0 || found.Ctime == now.Ctime)
	case now.IsDir():
		return c.From == "" || now.Ino == found.Ino
	}
	return now.Target == c.Found.Target
}
