package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/held/settings"
)

// maxHeldEntries bounds, with settings.MaxSize, what a command can make the helper keep of one directory.
const maxHeldEntries = 1024

var errTooLarge = fmt.Errorf("it has over %d entries or %d MiB", maxHeldEntries, settings.MaxSize>>20)

// HeldStore is where changes to Held paths and StateKeys wait for the user. The zero HeldStore holds nothing.
type HeldStore struct {
	State     string // guardfs's state directory, which exists and is Hidden
	Workspace string
	Layer     string // runs with the same one see each other's changes
	Session   string
}

// tree is what a directory holds, by paths from it.
type tree struct {
	files, dirs, others []string
	size                int64
}

// scan lists a directory, which need not exist, up to maxHeldEntries.
func scan(root *containment.Root, top string) (t tree, complete bool) {
	limit := maxHeldEntries
	t.dirs = []string{"."}
	for i := 0; i < len(t.dirs); i++ {
		dir := filepath.Join(top, t.dirs[i])
		for _, entry := range list(root, dir) {
			if limit--; limit < 0 {
				return t, false
			}
			switch name := filepath.Join(t.dirs[i], entry.Name()); {
			case entry.IsDir():
				t.dirs = append(t.dirs, name)
			case entry.Type().IsRegular():
				state, _ := filestate.Look(root, filepath.Join(top, name)) // one that has gone takes no room
				t.files, t.size = append(t.files, name), t.size+state.Size
			default:
				t.others = append(t.others, name)
			}
		}
	}
	return t, true
}

// noteStart takes what an overlay shows at the start for unchanged.
func (p *privateCopy) noteStart() (err error) {
	if !p.Overlay {
		return nil
	}
	files := []string{"."}
	if p.Dir {
		t, _ := scan(p.top, p.name("."))
		files = t.files
	}
	for i := 0; i < len(files) && err == nil; i++ {
		p.last[files[i]], err = settings.Read(p.top, p.name(files[i]), settings.MaxSize)
	}
	return err
}

// syncHeld syncs each file that is in the copy, outside or held. One that fails does not stop the others.
func (p *privateCopy) syncHeld(actual *containment.Root, l settings.Layer) (failure error) {
	files := []string{"."}
	if p.Dir {
		inside, complete := scan(p.top, p.name("."))
		if !complete || inside.size > settings.MaxSize {
			return errTooLarge
		}
		if len(inside.others) > 0 {
			failure = fmt.Errorf("%s: only regular files are held", quote(inside.others[0]))
		}
		outside, _ := scan(actual, p.realName("."))
		maps.DeleteFunc(p.last, func(_ string, f settings.File) bool { return !f.Exists() })
		files = slices.Concat(inside.files, outside.files, slices.Collect(maps.Keys(p.last)))
		for _, name := range l.Paths(p.realName(".")) {
			if file, ok := strings.CutPrefix(name, p.realName(".")+"/"); ok {
				files = append(files, file)
			}
		}
		slices.Sort(files)
	}
	for _, file := range slices.Compact(files) {
		err := p.syncFile(file, func(last, now settings.File) (settings.Outcome, error) {
			return l.Reconcile(p.realName(file), last, now)
		})
		if err != nil && p.Dir {
			err = fmt.Errorf("%s: %w", quote(file), err)
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

func (s *store) newLink(to string) (int, error) {
	name := s.newName()
	if err := unix.Symlinkat(to, s.fd, name); err != nil {
		return -1, err
	}
	return unix.Openat(s.fd, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

// keepLink makes a symlink like the one that covers the real file, for cover.
func (p *privateCopy) keepLink(private *store) (err error) {
	if p.Linked {
		p.link, err = private.newLink(p.Copy)
	}
	return err
}

// cover puts the symlink back. The kernel takes it off when the real file is replaced outside.
func (p *privateCopy) cover() error {
	if to, _ := os.Readlink(p.Path); p.link == 0 || to == p.Copy {
		return nil
	}
	source, err := cloneTree(p.link, attributes[opLink])
	if err != nil {
		return err
	}
	defer unix.Close(source)
	return mountTree(source, p.Path)
}
