package settings

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/held"
	"guardfs/internal/held/keys"
	"guardfs/internal/patch"
)

// change is a held file as it stands. It can be applied or dropped while its layer is locked.
type change struct {
	api.Held // with an absolute path
	layer    Layer
	name     string
	// actual is the real file, and next what it would become.
	actual, next File
	values       values // if it is held by key
	unreadable   error  // why the real file is not known
}

// each calls use for the changes that a request names. Those that have become void are dropped on the way.
func (s *Store) each(q api.HeldRequest, use func(change) error) error {
	layers, err := s.store.Layers()
	layers = slices.DeleteFunc(layers, func(name string) bool { return !strings.HasPrefix(name, q.Rights) })
	for i := 0; i < len(layers) && err == nil; i++ {
		err = s.With(layers[i], func(l Layer) error {
			for _, name := range l.Paths(".") {
				within := func(top api.Path) bool { return containment.Within(string(top), "/"+name) }
				if len(q.Paths) > 0 && !slices.ContainsFunc(q.Paths, within) {
					continue
				}
				c, void, err := l.change(name)
				if err == nil && void {
					err = l.drop(name)
				} else if err == nil {
					err = use(c)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return err
}

func (l Layer) change(name string) (c change, void bool, err error) {
	record, _ := l.held.Record(name)
	c = change{layer: l, name: name, Held: api.Held{
		Path: api.Path("/" + name), Action: api.HeldChange, Type: api.Regular, Rights: l.held.Rights(), Session: record.Session, Time: record.Time,
	}}
	c.actual, c.unreadable = Read(l.actual, name, MaxStateSize)
	if record.ByKey {
		if c.actual.Exists() && keys.Parse(c.actual.Content) == nil {
			c.unreadable = keys.ErrNotObject
		}
		var stored map[keys.Pointer]heldKey
		c.values, stored, err = l.heldValues(name, c.actual)
		for _, key := range slices.Sorted(maps.Keys(c.values)) {
			c.Keys = append(c.Keys, api.Path(key))
			c.Conflict = c.Conflict || c.unreadable != nil || sum(keys.Get(c.actual.Content, key)) != stored[key].Base
		}
		c.next = c.actual.with(keys.Set(c.actual.Content, c.values))
		return c, len(c.values) == 0, err
	}
	c.next, err = l.read(name)
	if c.Conflict = c.unreadable != nil || !c.actual.summary().Equals(record.Base); !c.next.Exists() {
		c.Action = api.HeldRemove
	} else if record.Base.Mode == 0 {
		c.Action = api.HeldCreate
	}
	return c, c.unreadable == nil && c.next.Equal(c.actual) || c.next.summary().Equals(record.Base), err
}

// sight leaves out the rest of a state file, which changes all the time.
func (c change) sight() held.Sight {
	content := c.next.Content
	if c.values != nil {
		content = fmt.Appendf(nil, "%q", c.values)
	}
	return held.Sight{Layer: c.layer.held, Path: api.Path(c.name), Version: fmt.Sprintf("%o %x", c.next.Mode, sha256.Sum256(content))}
}

// patch returns the change from the real file as it is now. Of a state file it
// shows the held keys alone.
func (c change) patch() []byte {
	before, after := c.actual, c.next
	if c.values != nil {
		actual := values{}
		for key := range c.values {
			actual[key] = keys.Get(c.actual.Content, key)
		}
		empty := keys.Object{}.Encode()
		before, after = after.with(keys.Set(empty, actual)), after.with(keys.Set(empty, c.values))
	}
	return patch.Diff(c.name, before.File, after.File)
}

// apply makes the change in the real file, whether or not it is a Conflict.
func (c change) apply() (err error) {
	next := c.next
	switch next.Mtime = time.Now(); {
	case c.unreadable != nil:
		return c.unreadable
	case c.values != nil:
		err = Save(c.layer.actual, c.name, c.actual, next)
	case c.actual.Exists() && next.Exists():
		// It gets no wider than it was. In place, because a rename would take off
		// the mounts that keep live runs from the real file.
		next.Mode &= c.actual.Mode | unix.S_IXUSR | c.actual.Mode&0o044>>2
		err = overwrite(c.layer.actual, c.name, next)
	default:
		next.Mode &^= 0o022
		err = Replace(c.layer.actual, c.name, next)
	}
	if err != nil {
		return err
	}
	return c.layer.drop(c.name)
}

// disagrees reports whether another layer's change would undo this one.
func (c change) disagrees(other change) bool {
	if c.values == nil || other.values == nil {
		return c.name == other.name && !c.next.Equal(other.next)
	}
	for key, value := range c.values {
		if theirs, both := other.values[key]; both && c.name == other.name && !bytes.Equal(value, theirs) {
			return true
		}
	}
	return false
}
