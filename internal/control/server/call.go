package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control"
	"guardfs/internal/rules/policy"
	"guardfs/internal/workspace"
)

// call is one request from a known caller.
type call struct {
	w      http.ResponseWriter
	r      *http.Request
	peer   control.Peer
	caller workspace.Caller
	// done lets go of caller. A handler that goes on for long calls it early.
	done func()
	// path is the PATH of a route that takes one.
	path string
	// status, if set, replaces the one that goes with a failure's code.
	status int
}

// request is what the socket takes as a body.
type request interface {
	api.StopRequest | api.ObserveRequest | control.RunRequest | api.HistoryRequest | api.PruneRequest | api.HookEvent | api.WorkRequest | api.SignRequest |
		api.RunNumber | api.HeldRequest | control.DraftRequest | editRequest
}

// decode reads the request's body, which may be empty, into a T.
func decode[T request](c *call) (request T, err error) {
	body, err := c.body(maxBody)
	if err != nil {
		return request, err
	}
	return parse[T](body)
}

// body reads the whole body.
func (c *call) body(limit int64) ([]byte, error) {
	from, err := c.bodyReader(limit)
	if err != nil {
		return nil, err
	}
	body := bytes.NewBuffer(make([]byte, 0, max(c.r.ContentLength, 0)+bytes.MinRead))
	_, err = body.ReadFrom(from)
	return body.Bytes(), err
}

// bodyReader returns the body. One that is announced as too large is not read at all.
func (c *call) bodyReader(limit int64) (io.Reader, error) {
	if c.r.ContentLength > limit {
		return nil, control.ErrBodyOver(limit)
	}
	return &requestBody{c.w, http.MaxBytesReader(c.w, c.r.Body, limit), patience}, nil
}

// requestBody words the failures of a body. Only the time that it waits for the
// client counts against the client's.
type requestBody struct {
	w    http.ResponseWriter
	from io.Reader
	left time.Duration
}

func (b *requestBody) Read(buf []byte) (int, error) {
	began, conn := time.Now(), http.NewResponseController(b.w)
	_ = conn.SetReadDeadline(began.Add(b.left))
	n, err := b.from.Read(buf)
	b.left -= time.Since(began)
	switch over, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return n, control.ErrBodyOver(over.Limit)
	case err == io.EOF:
		_ = conn.SetReadDeadline(time.Time{}) // its end would cancel the request
	case err != nil:
		return n, api.Errorf(api.BadRequest, "cannot read the body: %v. Send all of it within %s.", err, patience)
	}
	return n, err
}

func parse[T request](body []byte) (request T, err error) {
	if len(body) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		if err = decoder.Decode(&request); err == nil && len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
			err = errors.New("text follows the object")
		}
	}
	if err != nil {
		return request, api.Errorf(api.BadRequest, "cannot read the body: %v. Send one JSON object with this endpoint's fields.", err)
	}
	return request, nil
}

// answer is what the socket sends as a body.
type answer interface {
	api.Status | api.Self | api.Stopped | api.Pruned | api.File | api.Why | []api.File | []api.Session | []api.Event |
		api.Draft | []api.Draft | api.HookAnswer | api.Work | api.Signed | api.RunNumber | *api.Error | fileAnswer
}

func reply[T answer](c *call, status int, body T) error {
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(patience))
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(status)
	// A client that has gone needs no second answer.
	_ = json.NewEncoder(c.w).Encode(body)
	return nil
}

func (c *call) fail(err error) {
	coded, ok := errors.AsType[*api.Error](err)
	if !ok {
		coded = api.Errorf(gate.IOError, "%v. Retry.", err)
	}
	// A client that is still sending would see a broken pipe, and not the answer.
	if size := c.r.ContentLength; size > 0 && size <= control.MaxContent && c.r.Header.Get("Expect") == "" {
		_ = http.NewResponseController(c.w).SetReadDeadline(time.Now().Add(time.Second))
		_, _ = io.Copy(io.Discard, c.r.Body)
	}
	_ = reply(c, cmp.Or(c.status, httpStatus(coded.Code)), coded)
}

// ErrLeaving tells a client to try the daemon's successor.
func ErrLeaving() error {
	return api.Errorf(api.Aborted, "this daemon is leaving the workspace. Connect again, then retry.")
}

func httpStatus(code gate.Code) int {
	switch code {
	case gate.NotFound:
		return http.StatusNotFound
	case gate.SandboxDenied, gate.PermissionDenied:
		return http.StatusForbidden
	case gate.NotObserved:
		return http.StatusPreconditionRequired
	case gate.StaleVersion:
		return http.StatusPreconditionFailed
	case gate.TooLarge:
		return http.StatusRequestEntityTooLarge
	case gate.NotText:
		return http.StatusUnsupportedMediaType
	case gate.AmbiguousEdit, gate.EditNotFound:
		return http.StatusUnprocessableEntity
	case gate.IOError:
		return http.StatusInternalServerError
	case api.Aborted:
		return http.StatusServiceUnavailable
	default:
		return http.StatusBadRequest
	}
}

// list makes an empty list [] in JSON, not null.
func list[T api.File | api.Session | api.Event | api.Draft](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// checkPolicy unpacks a policy that a client has sent.
func checkPolicy(p policy.Packed) (policy.Policy, error) {
	plain := p.Unpack()
	if err := plain.Validate(); err != nil {
		return plain, api.Errorf(api.BadRequest, "the policy is not valid: %v. Send what `guardfs policy --json` prints.", err)
	}
	return plain, nil
}
