package server

import (
	"cmp"
	"errors"
	"net/http"
	"unicode/utf8"

	"golang.org/x/sync/semaphore"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control"
	"guardfs/internal/fileservice"
	"guardfs/internal/patch"
	"guardfs/internal/workspace"
)

const (
	// maxEdit is the largest body of an edit.
	maxEdit = 16 << 20
	// smallEdit is the largest that does not wait its turn among largeEdits.
	smallEdit = 256 << 10
	// maxShown is the largest text, before or after, in the result of a change.
	maxShown = 8 << 20
	// maxCompared is the most that is compared of each side, from the first line
	// that differs to the last.
	maxCompared = 1 << 20
)

// largeEdits bounds the memory that edits' bodies take.
var largeEdits = semaphore.NewWeighted(2)

// editRequest is an Edit as it arrives. A forgotten "new" must not delete text.
type editRequest struct {
	Old string  `json:"old"`
	New *string `json:"new"`
	All bool    `json:"all"`
}

func parseEdit(body []byte) (*fileservice.Replacement, error) {
	request, err := parse[editRequest](body)
	switch {
	case err != nil:
		return nil, err
	case request.Old == "" || request.New == nil:
		return nil, api.Errorf(api.BadRequest, `the edit lacks "old" or "new". Send {"old": "TEXT", "new": "TEXT"}, with some text in "old".`)
	case !utf8.Valid(body) || !api.IsText([]byte(*request.New)):
		return nil, api.Errorf(gate.NotText, "the edit is not UTF-8 text. Write the file as bytes instead.")
	}
	return &fileservice.Replacement{Old: []byte(request.Old), New: []byte(*request.New), All: request.All}, nil
}

func (c fileCall) putRequest(show api.Show) (q fileservice.Put, err error) {
	match, noneMatch, err := parseConditions(c.r.Header)
	q = fileservice.Put{Path: c.path, Limit: control.MaxContent, Versions: match.versions, MustExist: match.any, MustBeNew: noneMatch.any}
	edits := c.r.Method == http.MethodPatch
	switch {
	case err != nil:
		return q, err
	case noneMatch.versions != nil || noneMatch.any && (edits || match.given()):
		return q, api.Errorf(api.BadRequest, "the conditions do not fit this request. Send If-Match with a version, or on a PUT If-None-Match: *, or neither.")
	case c.r.Header.Get("Content-Range") != "" || c.r.Header.Get("Content-Encoding") != "":
		return q, api.Errorf(api.BadRequest, "the body is a part, or encoded. Send all of it, as it is.")
	}
	var known bool
	if q.ShowLimit, known = map[api.Show]int64{api.ShowNothing: -1, api.ShowText: maxShown, api.ShowDiff: control.MaxContent}[show]; !known {
		return q, api.Errorf(api.BadRequest, "show has no such value. Use %s, %s or %s.", api.ShowText, api.ShowDiff, api.ShowNothing)
	}
	if !edits {
		q.Content, err = c.bodyReader(control.MaxContent)
		return q, err
	}
	body, err := c.body(maxEdit)
	if err == nil {
		q.Edit, err = parseEdit(body)
	}
	return q, err
}

func (s *Server) write(c fileCall) error {
	show := cmp.Or(api.Show(c.query.Get("show")), api.ShowText)
	if size := c.r.ContentLength; c.r.Method == http.MethodPatch && (size < 0 || size > smallEdit) {
		if err := largeEdits.Acquire(c.r.Context(), 1); err != nil {
			return err
		}
		defer largeEdits.Release(1)
	}
	q, err := c.putRequest(show)
	if err != nil {
		return err
	}
	err = s.files.Put(c.r.Context(), c.caller, q, func(written fileservice.Written) error {
		c.w.Header().Set("ETag", control.ETag(written.Version))
		if written.Operation == api.Create {
			return reply(c.call, http.StatusCreated, shown(written, show))
		}
		return reply(c.call, http.StatusOK, shown(written, show))
	})
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		if refusal.Code == gate.NotObserved && q.MustBeNew {
			c.status = http.StatusPreconditionFailed
		}
		return s.withChange(c.caller, *refusal)
	}
	return err
}

// withChange adds to a stale refusal who changed the file, and how.
func (s *Server) withChange(caller workspace.Caller, refusal api.Error) error {
	if refusal.Code != gate.StaleVersion {
		return &refusal
	}
	if file, err := s.files.Stat(caller, string(refusal.Path)); err == nil {
		refusal.LastWriter, refusal.Version = file.LastWriter, file.Version
	}
	if seen, now, err := s.files.Seen(caller, string(refusal.Path), false); err == nil {
		refusal.Diff, _ = diff(refusal.Path, seen, now)
	}
	return &refusal
}

func shown(written fileservice.Written, show api.Show) api.Change {
	change := written.Change
	unread := written.Before == nil && change.Operation == api.Update
	text := func(content []byte) *string {
		if content == nil || len(content) > maxShown || !api.IsText(content) {
			change.Omitted = true
			return nil
		}
		return new(string(content))
	}
	switch {
	case show == api.ShowText:
		change.Omitted = unread
		if change.After = text(written.After); written.Before != nil {
			change.Before = text(written.Before)
		}
	case show == api.ShowDiff && (unread || written.After == nil):
		change.Omitted = true
	case show == api.ShowDiff:
		var ok bool
		change.Diff, ok = diff(change.Path, written.Before, written.After)
		change.Omitted = !ok
	}
	return change
}

// diff returns a unified diff. It is not ok for too large a change, or one that is not text.
func diff(path api.Path, before, after []byte) (text string, ok bool) {
	change := patch.Changed(before, after)
	if max(len(change.Before), len(change.After)) > maxCompared || !api.IsText(change.Before) || !api.IsText(change.After) {
		return "", false
	}
	return change.Unified(("a/" + path).String(), ("b/" + path).String()), true
}
