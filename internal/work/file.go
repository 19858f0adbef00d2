package work

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/gitrepo"
	"guardfs/internal/history/journal"
	"guardfs/internal/versions"
	"guardfs/internal/work/blame"
)

const (
	// The lines of a larger file are not told apart.
	maxText, maxLines = 4 << 20, 100_000
	// A file is followed back through this many versions, or lines in all. Older lines are the user's.
	maxVersions, maxWoven = 1000, 2_000_000
	// stashDepth is how many versions before a clean one are looked at for what git has put back.
	stashDepth = 64
	// opaque starts the line that stands for a file that is no text.
	opaque = "\x00"
)

// File is what is known of the work at a path.
type File struct {
	blame.Work
	Path  string
	State filestate.State
	// Head and Staged are git's contents.
	Head, Staged blame.Content
	// unseen is someone whose lines the history does not tell from the last writer's.
	unseen []blame.Author
}

// Question asks about the work at a path.
type Question struct {
	// Repo is nil outside any.
	Repo *gitrepo.Repo
	Path string
	// Held is the file, if the caller holds its lock.
	Held *versions.Locked
	// Until, if set, asks about what that record destroyed, in place of what is there now.
	Until *journal.Record
	// Depth, if set, is how many versions are enough.
	Depth int
}

// File answers a question.
func (r *Reading) File(q Question) *File {
	f := &File{Path: q.Path}
	l := loader{Reading: r, repo: q.Repo, path: q.Path, head: q.Repo.InHead(q.Path), staged: q.Repo.InIndex(q.Path)}
	var t trail
	if q.Until != nil {
		l.staged = l.head
		if b := r.records(int64(q.Until.ID)); b != nil {
			t = follow(b, events(b, q.Path, q.Until.ID, 0))
		}
		t.meet(q.Until.Before.State, q.Until.Before.Mtime, place{q.Until, q.Path})
		f.State = q.Until.Before.State
	} else {
		t = r.trailToNow(q, &l, f)
	}
	list := l.load(t, cmp.Or(q.Depth, maxVersions))
	f.Head = l.contentOf(l.head, l.asHead)
	if f.Staged = f.Head; l.staged != l.head {
		f.Staged = l.contentOf(l.staged, l.asStaged)
	}
	f.Work = blame.Of(list, f.Head)
	return f
}

func (r *Reading) trailToNow(q Question, l *loader, f *File) (t trail) {
	if f.State, _ = filestate.Look(r.Root, q.Path); !f.State.IsFile() && f.State.Target == "" {
		f.State = filestate.State{}
	}
	here, since := place{path: q.Path}, f.State.Ctime
	if t.meet(f.State, since, here); l.staged == l.head && l.isCommitted(t.versions[0]) {
		return t
	}
	t.versions = nil
	if b := r.records(since); b != nil {
		t = follow(b, events(b, q.Path, journal.Latest, 0))
	}
	if t.meet(f.State, f.State.Ctime, here) {
		return t
	}
	if by, inherited, known := r.remembered(q.Path, f.State.Ctime, q.Held); known {
		if t.last().Author = by; inherited != 0 && len(t.versions) == 1 {
			f.unseen = []blame.Author{{Owner: gate.Owner{At: inherited}}}
		}
	}
	return t
}

// loader reads the contents of a trail.
type loader struct {
	*Reading
	repo         *gitrepo.Repo
	path         string
	head, staged gitrepo.Blob
	// asHead and asStaged are those blobs as the work tree has had them, past any filter.
	asHead, asStaged *string
}

// load returns the latest versions, back to one that holds nobody's work.
func (l *loader) load(t trail, depth int) (list []blame.Version) {
	var origin gitrepo.Blob
	if t.mover != nil && !l.head.Exists() {
		origin = l.repo.InHead(t.origin)
	}
	woven, restored := 0, false
	for i, v := range slices.Backward(t.versions) {
		var moved bool
		text, ok := l.read(v, func(fd int, text string) {
			if l.asHead == nil && l.repo.Holds(l.path, l.head, fd, v.State) {
				l.asHead = &text
			}
			if l.asStaged == nil && l.staged != l.head && l.repo.Holds(l.path, l.staged, fd, v.State) {
				l.asStaged = &text
			}
			moved = l.repo.Holds(t.origin, origin, fd, v.State)
		})
		if !ok && i < len(t.versions)-1 {
			continue // its changes pass for the next version's
		}
		next := blame.Version{Content: blame.Content{Exists: v.Exists(), Executable: l.executable(v.Mode), Text: text}, Author: v.Author, Committed: v.committed}
		if moved {
			next.Author, origin = blame.Author{Owner: *t.mover, Kind: blame.Moved}, gitrepo.Blob{}
		}
		list, woven = append(list, next), woven+strings.Count(text, "\n")+len(text)/64
		clean := next.Exists == l.head.Exists() && (!next.Exists || l.asHead != nil && *l.asHead == text && next.Executable == l.executable(l.head.Mode))
		if clean && (restored || len(list) == 1 && l.staged != l.head) {
			depth = min(depth, len(list)+stashDepth)
		} else if clean {
			break
		}
		if restored = restored || v.Author.Kind == blame.Restored; moved || v.Author.Kind == blame.Built || len(list) >= depth || woven > maxWoven {
			break
		}
	}
	if origin.Exists() {
		list = append(list, blame.Version{Content: l.contentOf(origin, nil), Author: blame.Author{Owner: *t.mover, Kind: blame.Moved}})
	}
	slices.Reverse(list)
	return list
}

func (l *loader) executable(mode uint32) bool {
	if !l.repo.HonoursModes() && mode != 0 {
		mode = l.head.Mode
	}
	return mode&unix.S_IFMT == unix.S_IFREG && mode&0o100 != 0
}

// isCommitted reports whether a version is what HEAD has.
func (l *loader) isCommitted(v version) (is bool) {
	if !v.Exists() || !l.head.Exists() || l.executable(v.Mode) != l.executable(l.head.Mode) {
		return !v.Exists() && !l.head.Exists()
	}
	l.read(v, func(fd int, _ string) { is = l.repo.Holds(l.path, l.head, fd, v.State) })
	return is
}

// read returns a version's text, and lets the caller look at its file meanwhile.
func (l *loader) read(v version, look func(fd int, text string)) (text string, ok bool) {
	if !v.IsFile() {
		if v.Target != "" {
			text = opaque + "link " + v.Target
		}
		return text, true
	}
	// The latest place is the surest.
	for _, at := range slices.Backward(*v.kept) {
		if text, ok = l.readAt(at, v.State, look); ok {
			return text, true
		}
	}
	if v.Size == 0 && !v.open {
		return "", true
	}
	return fmt.Sprint(opaque, v.Size, v.Mtime), false
}

func (l *loader) readAt(at place, state filestate.State, look func(fd int, text string)) (string, bool) {
	open := l.Root.OpenFile
	if at.record != nil && l.journal == nil {
		return "", false
	} else if at.record != nil {
		open = func(path string) (*os.File, error) {
			return l.journal.Extracted(at.record, journal.Live{Root: l.Root, Path: path})
		}
	}
	f, err := open(at.path)
	if err != nil {
		return "", false
	}
	defer f.Close()
	fd := int(f.Fd())
	if now, _ := filestate.Describe(fd); at.record == nil && at.path != l.path && !now.Unmodified(state) {
		return "", false
	}
	text := fmt.Sprint(opaque, state.Size, state.Mtime)
	if state.Size <= maxText {
		content, err := filestate.Read(fd, maxText)
		if err != nil {
			return "", false
		}
		text = asText(string(content))
	}
	look(fd, text)
	return text, true
}

// asText goes by git's own test for a binary file.
func asText(content string) string {
	const sniffed = 8000
	if strings.Contains(content[:min(len(content), sniffed)], "\x00") || strings.Count(content, "\n") > maxLines {
		return opaque + filestate.SumOf([]byte(content)).String()
	}
	return content
}

// contentOf returns a blob's content, which is known already unless text is nil.
func (l *loader) contentOf(b gitrepo.Blob, text *string) blame.Content {
	c := blame.Content{Exists: b.Exists(), Executable: l.executable(b.Mode)}
	if text != nil {
		c.Text = *text
	} else if content, ok := l.repo.Read(b, maxText); ok && b.Mode == unix.S_IFLNK {
		c.Text = opaque + "link " + content
	} else if ok {
		c.Text = asText(content)
	} else if c.Exists {
		c.Text = opaque + b.String()
	}
	return c
}

// IsText reports whether content is the file's own text.
func IsText(c blame.Content) bool { return !strings.HasPrefix(c.Text, opaque) }

// Authors returns those who have a share in how the file differs from HEAD.
func (f *File) Authors() []blame.Author {
	if f.Last().Content == f.Head {
		return nil
	}
	authors := f.Work.Authors()
	if len(authors) == 0 {
		authors = append(authors, f.Last().Author) // it differs in nothing but line endings
	}
	return append(authors, f.unseen...)
}

// StagedAuthors is Authors for what is staged.
func (f *File) StagedAuthors() []blame.Author {
	if f.Staged == f.Head {
		return nil
	}
	if authors := f.AuthorsIn(f.Staged); len(authors) > 0 {
		return authors
	}
	return []blame.Author{{Owner: gate.Owner{At: gate.Time(f.State.Ctime)}}}
}

// Unreleased returns the owners among the authors, but for those whose work is from before a release.
func Unreleased(authors []blame.Author, released gate.Time) (owners []gate.Owner) {
	for _, a := range authors {
		if a.Kind != blame.Built && (released == 0 || a.At > released) {
			owners = append(owners, a.Owner)
		}
	}
	return owners
}

// Stakes returns those whose work is at stake if the asker acts on the file's changes
// by those authors. Where the owners would let it, one who has changed their lines may not.
func (f *File) Stakes(authors []blame.Author, asker gate.Asker, act gate.Act, released gate.Time) []gate.Owner {
	spared := func(o gate.Owner) bool { return act.Spares(asker.Kin(o)) }
	owners := Unreleased(authors, released)
	if authors == nil || slices.ContainsFunc(owners, spared) {
		return owners
	}
	_, editors := f.Editors(asker.Session)
	return append(owners, slices.DeleteFunc(Unreleased(editors, released), func(o gate.Owner) bool { return !spared(o) })...)
}
