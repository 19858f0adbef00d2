package held

import (
	"cmp"
	"fmt"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/patch"
)

// Content is what a path holds, as far as a change counts. With a zero Mode, nothing is there.
type Content struct {
	Mode   uint32   `json:"mode,omitempty"`
	Sum    string   `json:"sum,omitempty"`
	Target api.Path `json:"target,omitempty"`
}

func contentOf(s filestate.State) Content {
	c := Content{Mode: s.Mode & (unix.S_IFMT | 0o777), Target: api.Path(s.Target)}
	if s.IsDir() {
		c.Mode |= 0o700 // its copy must take entries
	} else if s.Sum.Known() {
		c.Sum = s.Sum.String()
	}
	return c
}

// equals compares modes as git does, unless each bit counts: a file that is made anew has the umask's.
func (c Content) equals(other Content, eachBit bool) bool {
	if !eachBit {
		c.Mode, other.Mode = c.Mode&(unix.S_IFMT|unix.S_IXUSR), other.Mode&(unix.S_IFMT|unix.S_IXUSR)
	}
	return c == other && (c.Sum != "" || c.Mode&unix.S_IFMT != unix.S_IFREG)
}

// Equals compares modes as git does.
func (c Content) Equals(other Content) bool { return c.equals(other, false) }

// look is filestate.Look, with the sum of a file that is not too large.
func look(root *containment.Root, file string) (filestate.State, error) {
	state, err := filestate.Look(root, file)
	if err != nil || !state.IsFile() || state.Size > patch.MaxSize {
		return state, err
	}
	f, err := root.OpenFile(file)
	if err != nil {
		return state, err
	}
	defer f.Close()
	state.Sum, err = filestate.Hash(int(f.Fd()), state.Size)
	return state, err
}

// Change is a held path as it stands.
type Change struct {
	Record
	Real, Held filestate.State
	Layer      *Layer
	// Err is why one of the sides cannot be read.
	Err error
}

// Change looks at a held path on both sides. One that cannot be read equals nothing.
func (l *Layer) Change(file string) Change { return l.Look(l.records[file]) }

// Look is Change for a copy of a record. It may run beside any other call.
func (l *Layer) Look(r Record) Change {
	c := Change{Record: r, Layer: l}
	var inReal, inLayer error
	c.Real, inReal = look(l.real, string(r.Path))
	c.Held, inLayer = look(l.files, string(r.Path))
	c.Err = cmp.Or(inLayer, inReal)
	return c
}

// Void reports whether nothing would change: the path is as it was, or as the real one is now.
func (c Change) Void() bool {
	held := contentOf(c.Held)
	return c.Err == nil && (held.equals(c.Base, c.Chmod) || held.equals(contentOf(c.Real), c.Chmod))
}

// Copies reports whether the path is to hold what another does in the real directory.
func (c Change) Copies(other string) bool {
	actual, err := look(c.Layer.real, other)
	return err == nil && contentOf(c.Held).equals(contentOf(actual), false)
}

// Conflicts reports whether the real path has changed since the change began.
func (c Change) Conflicts() bool { return !contentOf(c.Real).equals(c.Base, false) }

// Agrees reports whether another layer's change of the path ends the same.
func (c Change) Agrees(other Change) bool {
	return contentOf(c.Held).equals(contentOf(other.Held), c.Chmod || other.Chmod)
}

// BeyondPatch continues a sentence about the path with what no patch shows, or returns "".
func (c Change) BeyondPatch() string {
	switch mode := c.mode(); {
	case c.Held.IsDir() && !c.Real.IsDir():
		return "becomes a directory"
	case c.Real.IsDir() && !c.Held.IsDir():
		return "is a directory, which is removed"
	case c.Held.Exists() && c.Held.Kind() != unix.S_IFLNK && (mode&unix.S_IWOTH != 0 || c.Real.Exists() && (mode^contentOf(c.Real).Mode)&0o666 != 0):
		return fmt.Sprintf("gets the mode %03o", mode&0o777)
	}
	return ""
}

// Changes returns those at and below a path that are not void, each before those below it.
func (l *Layer) Changes(top string) (changes []Change) {
	for _, file := range l.Paths(top) {
		if c := l.Change(file); !c.Void() {
			changes = append(changes, c)
		}
	}
	return changes
}

// shortRights is how much of a layer's name tells it from the others.
const shortRights = 8

// Rights returns the layer's name as it is listed.
func (l *Layer) Rights() string { return l.Name[:min(len(l.Name), shortRights)] }

// Describe returns the change as it is listed.
func (c Change) Describe() api.Held {
	one := api.Held{Path: c.Path, Action: api.HeldChange, Type: c.Held.Type(), Rights: c.Layer.Rights(),
		Session: c.Session, Time: c.Time, Conflict: c.Conflicts()}
	switch {
	case !c.Held.Exists():
		one.Action, one.Type = api.HeldRemove, c.Real.Type()
	case c.Base.Mode == 0:
		one.Action = api.HeldCreate
	}
	return one
}

// Patch returns the change from the real path as it is now, or nil if no patch can show it.
func (c Change) Patch() ([]byte, error) {
	if c.Err != nil {
		return nil, c.Err
	}
	before, err := patchSide(c.Layer.real, string(c.Path), c.Real)
	if err != nil {
		return nil, err
	}
	after, err := patchSide(c.Layer.files, string(c.Path), c.Held)
	if err != nil {
		return nil, err
	}
	return patch.Diff(string(c.Path), before, after), nil
}

func patchSide(root *containment.Root, file string, s filestate.State) (patch.File, error) {
	switch {
	case s.Kind() == unix.S_IFLNK:
		return patch.File{Mode: s.Mode, Content: []byte(s.Target)}, nil
	case !s.IsFile():
		return patch.File{}, nil
	case s.Size > patch.MaxSize:
		return patch.File{}, patch.ErrTooLarge
	}
	content, err := filestate.ReadPath(root, file, patch.MaxSize)
	return patch.File{Mode: s.Mode, Content: content}, err
}
