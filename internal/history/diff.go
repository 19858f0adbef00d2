package history

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/tree"
	"guardfs/internal/patch"
)

// side is a file before or after a session.
type side struct {
	State
	// image has its content. Without one, that is what the session left of item,
	// which a later record may have kept. Otherwise the file at live has it.
	image *Record
	item  *item
	live  string
}

// sides holds a session's files by path.
type sides struct {
	before, after map[string]side
	// renamed maps the old path of a file whose content stayed to its new one.
	renamed map[string]string
}

func (b *book) diff(root *containment.Root, q api.HistoryRequest, answer api.Answer) error {
	session, err := b.session(q)
	if err != nil || session == "" {
		return err
	}
	t := b.trace(root, slices.DeleteFunc(b.changesBy(session), func(r *Record) bool { return r.Session != session }))
	all := sides{map[string]side{}, map[string]side{}, map[string]string{}}
	t.collectBefore(".", t.top, all)
	t.collectAfter(".", t.top, all)
	// git apply takes no path in .git.
	shown := func(file string) bool { return covers(q, file) && !slices.Contains(strings.Split(file, "/"), ".git") }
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
			if err := answer(api.Message{Patch: text}); err != nil {
				return err
			}
		}
	}
	for _, file := range files {
		if shown(file) {
			if err := t.compare(file, all.before[file], all.after[file], answer); err != nil {
				return err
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
		if all.before[file] = (side{it.was, it.image, it, now}); it.image == nil {
			all.renamed[file] = now
		}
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
		all.after[file] = side{it.left, nil, it, file}
	}
	for name, child := range it.are {
		t.collectAfter(path.Join(file, name), child, all)
	}
}

func (t *trace) compare(file string, before, after side, answer api.Answer) error {
	var files [2]patch.File
	var mixed bool
	for i, s := range []side{before, after} {
		content, changed, err := t.contentOf(s)
		if err != nil {
			return answer(api.Message{Problem: fmt.Sprintf("%s is left out: %v", api.Path(file), api.Cause(err))})
		}
		files[i], mixed = patch.File{Mode: s.Mode, Content: content}, mixed || changed || t.meddledWith(s.item)
	}
	if mixed {
		note := fmt.Sprintf("someone else has changed %s too, so its diff may not be the session's work alone.", api.Path(file))
		if err := answer(api.Message{Note: note}); err != nil {
			return err
		}
	}
	if text := patch.Diff(file, files[0], files[1]); text != nil {
		return answer(api.Message{Patch: text})
	}
	return nil
}

func (t *trace) meddledWith(it *item) bool {
	return it != nil && (it.meddled || t.meddled[it.from] || t.meddled[it.at])
}

// contentOf also reports whether it had to take a file that has changed since.
func (t *trace) contentOf(s side) (content []byte, changed bool, err error) {
	if !s.isFile() {
		return []byte(s.Target), false, nil
	}
	if s.Size > patch.MaxSize {
		return nil, false, patch.ErrTooLarge
	}
	if s.image == nil && s.item != nil {
		s.image = t.successor(s.item)
	}
	var f *os.File
	if s.image == nil {
		f, err = t.root.OpenFile(s.live)
	} else if content, ok := t.inlined(s.image.Before); ok {
		return content, false, nil
	} else {
		f, err = t.extracted(s.image, t.root, s.live)
	}
	if err != nil {
		return nil, false, err
	}
	defer f.Close()
	if content, err = io.ReadAll(io.NewSectionReader(f, 0, patch.MaxSize+1)); len(content) > patch.MaxSize {
		return nil, false, patch.ErrTooLarge
	}
	if err != nil || s.image != nil || s.item == nil || s.item.open {
		return content, false, err
	}
	now, err := describe(int(f.Fd()))
	now.Sum = Sum(xxh3.Hash128(content))
	return content, !t.alike(s.item.inode, now), err
}
