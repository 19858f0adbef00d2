package undo

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/history/journal"
	"guardfs/internal/patch"
	"guardfs/internal/rules/classify"
)

// side is a file before or after a session.
type side struct {
	filestate.State
	// image has its content. Without one, that is what the session left, which a
	// record may have kept. Otherwise the file at live has it.
	image *journal.Record
	left  *outcome
	live  string
}

// sides holds a session's files by path.
type sides struct {
	before, after map[string]side
	// renamed maps the old path of a file whose content stayed to its new one.
	renamed map[string]string
	slots   map[string]slot
}

// Diff answers with a session's changes at and below dir, as patches.
func Diff(b *journal.Reader, root *containment.Root, typed, dir string, answer api.Answer) error {
	session, err := Session(b, typed, dir)
	if err != nil || session == "" {
		return err
	}
	records := slices.DeleteFunc(changesBy(b, session), func(r *journal.Record) bool { return r.Session != session })
	for _, text := range missing(records) {
		if err := answer(api.Message{Problem: text}); err != nil {
			return err
		}
	}
	t := newTrace(b, root, session, records)
	all := sides{map[string]side{}, map[string]side{}, map[string]string{}, map[string]slot{}}
	t.collectBefore(".", t.top, all)
	t.collectAfter(".", t.top, all)
	// git apply takes no path in .git.
	shown := func(file string) bool { return covers(dir, file) && !classify.InGit(file) }
	files := slices.AppendSeq(slices.Collect(maps.Keys(all.before)), maps.Keys(all.after))
	slices.Sort(files)
	files = slices.Compact(files)
	for _, from := range files {
		to := all.renamed[from]
		if _, taken := all.before[to]; to == "" || taken || all.after[from].Exists() || !shown(from) || !shown(to) {
			continue
		}
		if text := patch.Rename(from, to, all.before[from].Mode, all.after[to].Mode); all.after[to].Exists() {
			delete(all.before, from)
			delete(all.after, to)
			if err := answer(api.Message{Patch: text}); err != nil {
				return err
			}
		}
	}
	for _, file := range files {
		if shown(file) {
			if err := t.compare(file, all, answer); err != nil {
				return err
			}
		}
	}
	return nil
}

func inDiff(s filestate.State) bool { return s.IsFile() || s.Kind() == unix.S_IFLNK }

func (t *trace) collectBefore(file string, it *item, all sides) {
	now := ""
	if it.present() {
		now = it.path()
	}
	if inDiff(it.was) {
		all.before[file], all.slots[file] = side{it.was, it.image, &it.outcome, now}, it.from
		if it.image == nil {
			all.renamed[file] = now
		}
	}
	for name, child := range it.were {
		t.collectBefore(path.Join(file, name), child, all)
	}
	if now == "" || now == file || inDiff(it.was) {
		return
	}
	// The files that only moved with their directory have no record.
	_ = tree.Walk(t.root, now, func(below string, _ fuse.DirEntry) bool {
		rest := below[len(now)+1:]
		if path.Dir(below) == now && (it.are[rest] != nil || it.were[rest] != nil) {
			return false
		}
		if state, _ := filestate.Look(t.root, below); inDiff(state) {
			old, same := path.Join(file, rest), side{State: state, live: below}
			all.before[old], all.after[below], all.renamed[old] = same, same, below
		}
		return true
	})
}

func (t *trace) collectAfter(file string, it *item, all sides) {
	if inDiff(it.left) {
		all.after[file], all.slots[file] = side{it.left, nil, &it.outcome, file}, it.at
	}
	for name, child := range it.are {
		t.collectAfter(path.Join(file, name), child, all)
	}
}

// compare answers for one path, with a patch for each stretch of the session's
// work that nobody else came between.
func (t *trace) compare(file string, all sides, answer api.Answer) error {
	at, note := all.slots[file], ""
	ends := []side{all.before[file]}
	for _, b := range t.breaks[at] {
		found := side{State: b.found, live: file}
		if b.by.Destroys() {
			found.image = b.by
		}
		ends, note = append(ends, side{b.left, nil, &b.outcome, file}, found), "someone else has changed %s in between, so it has a patch for each stretch of the session's work."
	}
	ends = append(ends, all.after[file])
	files, mixed := make([]patch.File, len(ends)), t.meddled[at] && note == ""
	for i, s := range ends {
		content, changed, err := t.contentOf(s)
		if err != nil {
			return answer(api.Message{Problem: fmt.Sprintf("%s is left out: %v", api.Path(file), api.Cause(err))})
		}
		files[i], mixed = patch.File{Mode: s.Mode, Content: content}, mixed || changed
	}
	if mixed {
		note = "someone else has changed %s too, so its diff may not be the session's work alone."
	}
	if note != "" {
		if err := answer(api.Message{Note: fmt.Sprintf(note, api.Path(file))}); err != nil {
			return err
		}
	}
	for pair := range slices.Chunk(files, 2) {
		if text := patch.Diff(file, pair[0], pair[1]); text != nil {
			if err := answer(api.Message{Patch: text}); err != nil {
				return err
			}
		}
	}
	return nil
}

// contentOf also reports whether it had to take a file that has changed since.
func (t *trace) contentOf(s side) (content []byte, changed bool, err error) {
	switch {
	case !s.IsFile() || s.Size == 0 && (s.left == nil || !s.left.open):
		return []byte(s.Target), false, nil
	case s.Size > patch.MaxSize:
		return nil, false, patch.ErrTooLarge
	}
	if content, ok := t.Inlined(s.State); ok && (s.image != nil || s.left == nil || !s.left.open) {
		return content, false, nil
	}
	var f *os.File
	live := journal.Live{Root: t.root, Path: s.live}
	if s.image != nil {
		f, err = t.Extracted(s.image, live)
	} else if s.left != nil {
		if kept := t.keeper(s.left); kept != nil {
			f, _ = t.Extracted(kept, live) // the file itself may do
		}
	}
	fromLive := f == nil && err == nil
	if fromLive {
		f, err = t.root.OpenFile(s.live)
	}
	if err != nil {
		return nil, false, err
	}
	defer f.Close()
	if content, err = io.ReadAll(io.NewSectionReader(f, 0, patch.MaxSize+1)); len(content) > patch.MaxSize {
		return nil, false, patch.ErrTooLarge
	}
	if err != nil || !fromLive || s.left != nil && s.left.open {
		return content, false, err
	}
	now, err := filestate.Describe(int(f.Fd()))
	if now.Size <= filestate.HashLimit {
		now.Sum = filestate.SumOf(content)
	}
	return content, !(&outcome{left: s.State}).alike(now), err
}
