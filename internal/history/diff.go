package history

import (
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/patch"
	"guardfs/internal/tree"
)

// maxDiff is the largest file that a diff reads into memory.
const maxDiff = 64 << 20

// side is a file before or after a session.
type side struct {
	State
	// image has its content. Without one, the file at live does.
	image *Record
	live  string
}

// sides holds a session's files by path.
type sides struct {
	before, after map[string]side
	// renamed maps the old path of a file whose content stayed to its new one.
	renamed map[string]string
}

func (s *Store) diff(root *containment.Root, q Request, answer Answer) error {
	unlock, err := s.lock(objectDir, unix.LOCK_SH)
	if err != nil {
		return err
	}
	defer unlock()
	b, err := s.read()
	if err != nil {
		return err
	}
	defer b.close()
	session, err := b.session(q)
	if err == nil {
		err = b.reportDamage(answer)
	}
	if err != nil || session == "" {
		return err
	}
	t := b.trace(root, slices.DeleteFunc(b.changesBy(session), func(r *Record) bool { return r.Session != session }))
	all := sides{map[string]side{}, map[string]side{}, map[string]string{}}
	t.collectBefore(".", t.top, all)
	t.collectAfter(".", t.top, all)
	// git apply takes no path in .git.
	shown := func(file string) bool { return q.covers(file) && !slices.Contains(strings.Split(file, "/"), ".git") }
	files := slices.AppendSeq(slices.Collect(maps.Keys(all.before)), maps.Keys(all.after))
	slices.Sort(files)
	files = slices.Compact(files)
	for _, from := range files {
		to := all.renamed[from]
		if _, taken := all.before[to]; to == "" || taken || all.after[from].exists() || !shown(from) || !shown(to) {
			continue
		}
		if text := patch.Rename(from, to, all.before[from].Mode, all.after[to].Mode); all.after[to].exists() {
			delete(all.before, from)
			delete(all.after, to)
			if err := answer(Message{Patch: text}); err != nil {
				return err
			}
		}
	}
	for _, file := range files {
		if shown(file) {
			if message := t.compare(file, all.before[file], all.after[file]); message.Patch != nil || message.Problem != "" {
				if err := answer(message); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s State) inDiff() bool { return s.isFile() || s.kind() == unix.S_IFLNK }

func (t *trace) collectBefore(file string, it *item, all sides) {
	now := ""
	if it.present() {
		now = it.pathNow()
	}
	if it.was.inDiff() {
		old := side{it.was, it.image, now}
		if it.image == nil {
			old.image, all.renamed[file] = t.successor(it), now
		}
		all.before[file] = old
	}
	for name, child := range it.were {
		t.collectBefore(path.Join(file, name), child, all)
	}
	if now == "" || now == file || it.was.inDiff() {
		return
	}
	// The files that only moved with their directory have no record.
	_ = tree.Walk(t.root, now, func(below string, _ fuse.DirEntry) bool {
		rest := below[len(now)+1:]
		if path.Dir(below) == now && (it.are[rest] != nil || it.were[rest] != nil) {
			return false
		}
		if state, _ := look(t.root, below); state.inDiff() {
			old, same := path.Join(file, rest), side{State: state, live: below}
			all.before[old], all.after[below], all.renamed[old] = same, same, below
		}
		return true
	})
}

func (t *trace) collectAfter(file string, it *item, all sides) {
	if it.left.inDiff() {
		all.after[file] = side{it.left, t.successor(it), file}
	}
	for name, child := range it.are {
		t.collectAfter(path.Join(file, name), child, all)
	}
}

func (t *trace) compare(file string, before, after side) Message {
	var files [2]patch.File
	for i, s := range []side{before, after} {
		content, err := t.load(s)
		if err != nil {
			return problemAt(file, err)
		}
		files[i] = patch.File{Mode: s.Mode, Content: content}
	}
	return Message{Patch: patch.Diff(file, files[0], files[1])}
}

func (t *trace) load(s side) (content []byte, err error) {
	var f *os.File
	switch {
	case !s.isFile():
		return []byte(s.Target), nil
	case s.Size > maxDiff:
		return nil, errors.New("it is over 64 MiB")
	case s.image != nil:
		if content, ok := t.inlined(s.image.Before); ok {
			return content, nil
		}
		f, err = t.extracted(s.image, t.root, s.live)
	default:
		f, err = openLive(t.root, s.live)
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if content, err = io.ReadAll(io.NewSectionReader(f, 0, maxDiff+1)); len(content) > maxDiff {
		return nil, errors.New("it is over 64 MiB")
	}
	return content, err
}
