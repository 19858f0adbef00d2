package history

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/gitrepo"
)

// summedOnLanding is the largest file that an undo knows again after a touch.
const summedOnLanding = 16 << 20

// An Arrival is a change to one path that was made elsewhere, in a draft.
type Arrival struct {
	Path string
	// Found is what is there now, and Want what is to be.
	Found, Want State
	// Blocks is the room that Want takes, in units of 512 bytes.
	Blocks int64
	// SameContent is set if only the mode or the owner is to change.
	SameContent bool
	// KeepTime leaves a file the time that it has, so that a build's output does
	// not pass for newer than sources which changed meanwhile.
	KeepTime bool
}

// Action returns what landing it comes to.
func (a Arrival) Action() api.Action {
	switch {
	case !a.Want.exists():
		return api.Delete
	case !a.Found.exists():
		return "create"
	case a.SameContent:
		return api.Chmod
	}
	return "replace"
}

// Type returns the kind of thing that arrives, or leaves.
func (a Arrival) Type() api.FileType { return cmp.Or(a.Want.fileType(), a.Found.fileType()) }

// Land makes changes, given in the order of their paths, as a new session whose
// name it returns. Content opens what a file is to hold. After an error, undoing
// that session takes back what has landed.
func (s *Store) Land(root *containment.Root, by string, arrivals []Arrival, content func(path string) (*os.File, error)) (session string, err error) {
	session = by + "@" + newTag()
	a := &applier{book: &book{store: s}, root: root, session: session, program: "guardfs", restored: map[*inode]string{}, content: content}
	for _, next := range planLanding(arrivals) {
		// A directory that holds what was left out stays, unless a file needs its name.
		if err := a.make(next); err != nil && (err != unix.ENOTEMPTY || next.want.exists()) {
			return session, fmt.Errorf("%s could not be changed: %w", api.Path(next.path), api.Cause(err))
		}
	}
	return session, nil
}

func planLanding(arrivals []Arrival) []step {
	var removals, dirs, files, modes []step
	linked, made := map[uint64]*inode{}, map[string]bool{}
	for _, a := range arrivals {
		next := step{action: api.Restore, path: a.Path, found: a.Found, want: a.Want}
		if !a.Found.exists() {
			// Later commits may come to need a git object, so no undo takes it away.
			store := gitrepo.ObjectStore(a.Path)
			made[a.Path], next.forGood = true, store != "" && !made[store]
		}
		if a.Found.exists() && (!a.Want.exists() || a.Found.isDir() != a.Want.isDir()) {
			removals, next.found = append(removals, step{action: api.Delete, path: a.Path, found: a.Found, want: a.Want}), State{}
		}
		switch {
		case !a.Want.exists():
		case a.SameContent:
			next.action = api.Chmod
			modes = append(modes, next)
		case a.Want.isDir():
			if dirs = append(dirs, next); a.Want.Mode&ownerAll != ownerAll {
				modes = append(modes, step{action: api.Chmod, path: a.Path, found: a.Want, want: a.Want})
			}
		default:
			if ino := a.Want.Ino; a.Want.Links > 1 {
				linked[ino] = cmp.Or(linked[ino], &inode{})
				next.item = &item{inode: linked[ino]}
			}
			// Its number is of another file system.
			next.want.Ino, next.keepTime = 0, a.KeepTime
			files = append(files, next)
		}
	}
	slices.Reverse(removals)
	slices.Reverse(modes)
	// In the order of their writing, so that each stays newer than what it was made from.
	slices.SortStableFunc(files, func(x, y step) int { return cmp.Compare(x.want.Mtime, y.want.Mtime) })
	return slices.Concat(removals, dirs, files, modes)
}

// fill gives a new file what the step's path holds in the draft, and returns its sum.
func (a *applier) fill(s step, to *os.File) (Sum, error) {
	from, err := a.content(s.path)
	if err != nil {
		return Sum{}, err
	}
	defer from.Close()
	if err := copyFile(int(to.Fd()), int(from.Fd()), s.want.Size); err != nil {
		return Sum{}, err
	}
	containment.CopyAttributes(int(to.Fd()), int(from.Fd()))
	if stamp := unix.NsecToTimespec(s.want.Mtime); s.keepTime {
		// Without a sum too: nobody needs a build's output to survive a touch.
		return Sum{}, unix.UtimesNano(containment.ProcPath(int(to.Fd())), []unix.Timespec{stamp, stamp})
	}
	switch {
	case gitrepo.IsIndex(s.path, s.want.Size):
		return stagedSum(io.NewSectionReader(from, 0, s.want.Size))
	case s.want.Size > summedOnLanding:
		return Sum{}, nil
	}
	return sumOf(from, s.want.Size)
}

// stagedSum stands for the content of git's index, which even `git status` rewrites.
func stagedSum(index io.Reader) (Sum, error) {
	content, err := io.ReadAll(index)
	return Sum(xxh3.Hash128(gitrepo.Staged(content))), err
}

// stagesTheSame reports whether an item is an index that landed, and stages what it did then.
func (p *planner) stagesTheSame(it *item, now State) bool {
	if !now.isFile() || !it.left.Sum.known() || !gitrepo.IsIndex(it.pathNow(), now.Size) {
		return false
	}
	f, err := p.root.OpenFile(it.pathNow())
	if err != nil {
		return false
	}
	defer f.Close()
	sum, err := stagedSum(f)
	return err == nil && sum == it.left.Sum
}
