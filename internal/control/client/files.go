package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control"
)

// Files is a client of the file service. It keeps its connections, and is safe
// for concurrent use. A copy with other fields shares them. A refusal comes back
// as a *api.Error. Paths are relative to the workspace, or absolute inside it.
type Files struct {
	// Session is the session to act for, from outside any run. "" is the caller's.
	Session string
	// Scope names a set of observations of its own within the session.
	Scope string

	transport *http.Transport
}

// Files returns a client of the daemon's file service.
func (c Client) Files() Files {
	return Files{transport: &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			conn, err := c.dial()
			if err != nil {
				return nil, err
			}
			return conn, nil
		},
		DisableCompression:    true,
		MaxIdleConnsPerHost:   8,
		IdleConnTimeout:       control.IdleLife / 2, // so that the daemon never hangs up on a write
		ResponseHeaderTimeout: answerPatience,
	}}
}

// Close closes the connections that are not in use.
func (f Files) Close() { f.transport.CloseIdleConnections() }

// WriteOptions are a change's intent and its result. With no intent, the
// session's observation decides.
type WriteOptions struct {
	// IfVersion replaces that version and no other.
	IfVersion gate.Token
	// IfAbsent creates the file and replaces none. An edit cannot have it.
	IfAbsent bool
	// Show is ShowNothing if it is not set.
	Show api.Show
}

// Content is a whole file.
type Content struct {
	Bytes   []byte
	Version gate.Token
}

// Stream is a file that is being read. If it is changed in place meanwhile, Read
// fails with io.ErrUnexpectedEOF. The caller closes it.
type Stream struct {
	io.ReadCloser
	// Size is how many bytes will come.
	Size    int64
	Version gate.Token
}

// Resolve says where a path leads.
func (f Files) Resolve(ctx context.Context, path api.Path) (api.Resolved, error) {
	return ask[api.Resolved](ctx, f, fileRequest{endpoint: "resolve", path: path})
}

// Stat describes what a path leads to. Absence is an answer, not an error.
func (f Files) Stat(ctx context.Context, path api.Path) (api.Info, error) {
	return ask[api.Info](ctx, f, fileRequest{endpoint: "info", path: path})
}

// ReadText reads and observes a file that is UTF-8 with no NUL byte.
func (f Files) ReadText(ctx context.Context, path api.Path) (Content, error) {
	return f.readAll(ctx, path, url.Values{"text": {"true"}})
}

// ReadBytes reads and observes a file of up to limit bytes.
func (f Files) ReadBytes(ctx context.Context, path api.Path, limit int64) (Content, error) {
	return f.readAll(ctx, path, url.Values{"max_bytes": {strconv.FormatInt(limit, 10)}})
}

// Stream opens and observes a file of any size, from offset on.
func (f Files) Stream(ctx context.Context, path api.Path, offset int64) (Stream, error) {
	request := fileRequest{endpoint: "files", path: path}
	if offset != 0 {
		request.header = http.Header{"Range": {fmt.Sprintf("bytes=%d-", offset)}}
	}
	return f.open(ctx, request)
}

// Write replaces or creates a file, and its parent directories, atomically.
func (f Files) Write(ctx context.Context, path api.Path, content []byte, options WriteOptions) (api.Change, error) {
	return ask[api.Change](ctx, f, options.request(http.MethodPut, path, content))
}

// Edit reads, checks and writes a text file as one step.
func (f Files) Edit(ctx context.Context, path api.Path, edit api.Edit, options WriteOptions) (api.Change, error) {
	body, err := json.Marshal(edit)
	if err != nil {
		return api.Change{}, err
	}
	return ask[api.Change](ctx, f, options.request(http.MethodPatch, path, body))
}

// StreamText is ReadText for a caller that may stop early.
func (f Files) StreamText(ctx context.Context, path api.Path) (Stream, error) {
	return f.open(ctx, fileRequest{endpoint: "files", path: path, query: url.Values{"text": {"true"}}})
}

// Observe observes a file that the caller knows at this version, and sends no
// content. At any other version it is refused as stale, and observes nothing.
func (f Files) Observe(ctx context.Context, path api.Path, version gate.Token) error {
	stream, err := f.open(ctx, fileRequest{endpoint: "files", path: path,
		header: http.Header{"If-Match": {control.ETag(version)}, "If-None-Match": {control.ETag(version)}}})
	if err != nil {
		return err
	}
	return stream.Close()
}

type fileRequest struct {
	method, endpoint string
	path             api.Path
	query            url.Values
	header           http.Header
	body             []byte
}

func (o WriteOptions) request(method string, path api.Path, body []byte) fileRequest {
	if o.Show == "" {
		o.Show = api.ShowNothing
	}
	header := http.Header{}
	if o.IfVersion != "" {
		header.Set("If-Match", control.ETag(o.IfVersion))
	}
	if o.IfAbsent {
		header.Set("If-None-Match", "*")
	}
	return fileRequest{method, "files", path, url.Values{"show": {string(o.Show)}}, header, body}
}

func ask[T api.Resolved | api.Info | api.Change](ctx context.Context, f Files, request fileRequest) (result T, err error) {
	stream, err := f.open(ctx, request)
	if err != nil {
		return result, err
	}
	defer stream.Close()
	// Only a body that was read to its end frees the connection.
	body, err := io.ReadAll(stream)
	if err != nil {
		return result, unanswered(ctx, err)
	}
	return result, json.Unmarshal(body, &result)
}

func (f Files) readAll(ctx context.Context, path api.Path, query url.Values) (Content, error) {
	stream, err := f.open(ctx, fileRequest{endpoint: "files", path: path, query: query})
	if err != nil {
		return Content{}, err
	}
	defer stream.Close()
	content := Content{make([]byte, max(stream.Size, 0)), stream.Version}
	if _, err := io.ReadFull(stream, content.Bytes); err != nil {
		return Content{}, &api.Error{Code: api.Aborted, Path: path, Message: path.String() + " changed, or the read was cut off. Read it again."}
	}
	return content, nil
}

func (f Files) open(ctx context.Context, r fileRequest) (Stream, error) {
	if r.query == nil {
		r.query = url.Values{}
	}
	for name, value := range map[string]string{"session": f.Session, "scope": f.Scope} {
		if value != "" {
			r.query.Set(name, value)
		}
	}
	target := "http://guardfs/v1/" + r.endpoint + "/" + r.path.URL() + "?" + r.query.Encode()
	request, err := http.NewRequestWithContext(ctx, r.method, target, bytes.NewReader(r.body))
	if err != nil {
		return Stream{}, err
	}
	if len(r.body) > control.MaxContent {
		return Stream{}, control.ErrBodyOver(control.MaxContent)
	}
	if r.header != nil {
		request.Header = r.header
	}
	response, err := f.transport.RoundTrip(request) //nolint:bodyclose // The Stream has it.
	if err != nil {
		return Stream{}, unanswered(ctx, err)
	}
	if response.StatusCode < http.StatusMultipleChoices || response.StatusCode == http.StatusNotModified {
		return Stream{response.Body, response.ContentLength, gate.Token(strings.Trim(response.Header.Get("ETag"), `"`))}, nil
	}
	defer response.Body.Close()
	refusal := api.Errorf(api.BadRequest, "the daemon answered %s. Shorten the request.", response.Status)
	body, _ := io.ReadAll(response.Body)
	_ = json.Unmarshal(body, refusal) // a fault in the HTTP itself gets plain text
	return Stream{}, refusal
}

func unanswered(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return api.Errorf(api.Aborted, "the request was cancelled. Read the file before you retry a change.")
	case errors.Is(err, ErrNoDaemon):
		return ErrNoDaemon
	}
	return fmt.Errorf("the daemon did not answer: %w. Check `guardfs status`, and read the file before you retry a change", err)
}
