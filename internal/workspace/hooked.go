package workspace

import (
	"bytes"

	"github.com/zeebo/xxh3"

	"guardfs/gate"
	"guardfs/internal/hooks/shown"
	"guardfs/internal/rules/overwrite"
	"guardfs/internal/seen"
)

// Where the checks differ for an agent whose hooks are live (see package loop).

// joinCall makes a change by the agent's process the work of the tool call that names its file.
func (r *Request) joinCall(in *intent) {
	if in.edit.kind != noEdit || in.op == opFill {
		return // it belongs to whoever opened the file
	}
	_ = in.eachPath(func(path string) error {
		var file gate.File
		if in.op == opMove && in.target.File != nil && path == in.target.path {
			file = in.target.View()
		} else if in.File != nil {
			file = in.View()
		}
		if call := r.Hooked.CallFor(path, file, r.now); call != nil {
			if r.Caller = r.In(r.Hooked.Agent, call); in.handle != nil {
				in.handle.Caller = r.Caller
			}
		}
		return nil
	})
}

// heldToRewind leaves a write outside any call to its content, where it could undo another's change.
func (r *Request) heldToRewind(s subject, verdict gate.Verdict) gate.Verdict {
	if rewinds, shared := r.Hooked.Rewinds(s.Paths[0], s.Version); shared || rewinds && !verdict.Allowed() && verdict.Reason != gate.Unfinished {
		return gate.Verdict{Code: gate.StaleVersion, Reason: gate.Rewind}
	}
	return verdict
}

// isDerived judges by its content a write that no observation covers. Source is
// the path of the file that holds it, in a rename.
func (r *Request) isDerived(s subject, current []byte, p seen.Proposal, source string) bool {
	hooked, path := r.Hooked, s.Paths[0]
	rewinds, shared := hooked.Rewinds(path, s.Version)
	command := hooked.CommandText()
	switch {
	case p.Appends, rewinds && hooked.Agent.Held(path, s.Version, gate.Hash(xxh3.Hash128(p.Next))):
		return true
	case shared, command != "" && shown.SpelledOut(p.Next, command):
		return false
	case source != "" && hooked.Redirected(path, source) && (len(current) > seen.Limit || p.Last == nil) && !shown.AddsSpelled(current, p.Next, command):
		return true // a filter's output, however little it keeps
	case len(current) > seen.Limit:
		return false
	case hooked.Call != nil:
		// The file changed during an edit, and was read again. Was that the edit's own read?
		found, kept := r.w.seen.Bytes(p.Last)
		return kept && bytes.Equal(shown.New(string(p.Next)).Merge(found, current), current) && !overwrite.Undoes(found, current, p.Next, nil)
	}
	return r.w.seen.IsEdit(s, current, p)
}
