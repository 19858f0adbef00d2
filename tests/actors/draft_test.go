package actors

import (
	"fmt"
	"time"
)

const draftName = "draft"

// draft is a draft whose run has ended.
type draft struct {
	name string
	// base is the real tree when it began, and view what it shows.
	base, view tree
	// tokens are those of its own writes that the view has.
	tokens set[token]
}

// makeDraft makes a draft with that many ops, each chosen for the view so far.
func (r *round) makeDraft(ops int, choose func(view tree) op) *draft {
	r.drafts++
	d := &draft{name: fmt.Sprintf("d%d-%d", r.seed, r.drafts), base: r.now, tokens: set[token]{}}
	a := startActor(r.w, d.name, "guardfs", "run", "--draft", d.name, "--")
	show := func() {
		res := r.do(a, op{Verb: look, Path: r.dir})
		if d.view = res.Tree; res.Error != "" {
			r.fail("draft unreadable", "%s: %s", d.name, res)
		}
	}
	show()
	for ; ops > 0 && r.sound(); ops-- {
		o := choose(d.view)
		res := r.do(a, o)
		r.tell("in the draft %s: %s: %s", d.name, o, res)
		r.checkOutput(res.Error)
		show()
	}
	d.tokens = d.view.tokens().without(d.base.tokens())
	r.checkOutput(a.finish())
	if !r.sound() {
		r.settle(d, false, time.Time{})
	}
	return d
}

// settle acknowledges an applied draft's writes, or drops a refused draft.
func (r *round) settle(d *draft, applied bool, start time.Time) {
	if !applied {
		r.guardfs("draft", "discard", d.name).Exits(0)
		return
	}
	for _, path := range d.view.paths(regular) {
		for tok := range d.view[path].Tokens {
			if d.tokens[tok] {
				r.writes[tok] = &write{author: d.name, path: path, seen: start}
			}
		}
	}
}

// apply takes a turn with an apply of the waiting draft.
func (r *round) apply() {
	d := r.draft
	r.draft = nil
	s, res := r.command("draft", "apply", d.name)
	r.settle(d, res.Status == 0, s.start)
	if res.Status != 0 {
		r.covered.Add(applyConflict)
		for _, path := range differences(s.before, s.after, node.looksLike).sorted() {
			r.fail("apply in part", "exit 1, but %s went from %s to %s", path, s.before[path], s.after[path])
		}
		return
	}
	r.covered.Add(applyDone)
	for _, path := range differences(d.base, d.view, node.looksLike).sorted() {
		was, want, got := d.base[path], d.view[path], s.after[path]
		// Where both sides changed a mode, each keeps its bits.
		modeIsTheDrafts := was.Mode != want.Mode && was.Mode == s.before[path].Mode
		// A merge may have joined it with the real side's change, followed a move, or kept a directory for new files.
		arrived := want.Type == regular && len(want.Tokens.without(d.base.tokens()).without(s.after.tokens())) == 0
		merged := len(differences(d.base, s.before, node.looksLike)) > 0 &&
			(arrived && (got.Type == absent || got.content != s.before[path].content) || want.Type == absent && got.Type == directory)
		if !merged && (was.content != want.content && got.content != want.content || modeIsTheDrafts && got.Mode != want.Mode) {
			r.fail("apply in part", "exit 0, but %s is %s, want %s", path, got, want)
		}
	}
}
