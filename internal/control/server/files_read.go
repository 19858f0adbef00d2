package server

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control"
	"guardfs/internal/fileservice"
)

// streamChunk is all that a stream holds in memory.
const streamChunk = 256 << 10

// tags is an If-Match or If-None-Match header. Both fields are zero without one.
type tags struct {
	any      bool
	versions []gate.Token
}

func parseTags(header http.Header, name string) (t tags, err error) {
	values := header.Values(name)
	if len(values) == 1 && values[0] == "*" {
		return tags{any: true}, nil
	}
	for _, value := range values {
		for tag := range strings.SplitSeq(value, ",") {
			tag = strings.TrimSpace(tag)
			version := gate.Token(strings.Trim(tag, `"`))
			if version == "" || tag != control.ETag(version) {
				return tags{}, api.Errorf(api.BadRequest, `%s has %.40q, which is not a version. Send the ETag as it came, in its double quotes.`, name, tag)
			}
			t.versions = append(t.versions, version)
		}
	}
	return t, nil
}

func (t tags) given() bool { return t.any || t.versions != nil }

func (t tags) match(version gate.Token) bool { return t.any || slices.Contains(t.versions, version) }

func parseConditions(header http.Header) (match, noneMatch tags, err error) {
	if match, err = parseTags(header, "If-Match"); err == nil {
		noneMatch, err = parseTags(header, "If-None-Match")
	}
	return match, noneMatch, err
}

// parseRange returns the bytes from start up to end that a Range header asks of
// a file. It is not ok if the header is malformed, or if there are none.
func parseRange(header string, size int64) (start, end int64, ok bool) {
	spec, isBytes := strings.CutPrefix(header, "bytes=")
	first, last, hasDash := strings.Cut(spec, "-")
	from, fromErr := strconv.ParseUint(first, 10, 63)
	to, toErr := strconv.ParseUint(last, 10, 63)
	switch {
	case !isBytes || !hasDash:
	case first == "" && toErr == nil:
		start, end = max(size-int64(to), 0), size
	case fromErr == nil && last == "":
		start, end = int64(from), size
	case fromErr == nil && toErr == nil:
		start, end = int64(from), min(int64(to), size-1)+1
	}
	return start, end, start < end
}

func (c fileCall) readRequest() (q fileservice.Read, err error) {
	q = fileservice.Read{Path: c.path, Limit: math.MaxInt64, Peek: c.r.Method == http.MethodHead}
	if c.query.Has("max_bytes") {
		if q.Limit, err = strconv.ParseInt(c.query.Get("max_bytes"), 10, 64); err != nil || q.Limit < 0 {
			return q, api.Errorf(api.BadRequest, "max_bytes is not a size. Give a whole number of bytes.")
		}
	}
	if q.Text, err = c.flag("text", false); q.Text {
		q.Limit = min(q.Limit, control.MaxContent)
	}
	return q, err
}

func (s *Server) read(c fileCall) error {
	q, err := c.readRequest()
	if err != nil {
		return err
	}
	match, noneMatch, err := parseConditions(c.r.Header)
	if err != nil {
		return err
	}
	// Whoever only asks whether a file is there has seen no version of it.
	q.Peek = q.Peek || noneMatch.any
	header, status := c.w.Header(), http.StatusOK
	var start, end int64
	// This comes before the observation, so that a refused read makes none.
	q.Accept = func(size int64, version gate.Token) error {
		wanted, since := c.r.Header.Get("Range"), c.r.Header.Get("If-Range")
		switch end = size; {
		case match.given() && !match.match(version):
			return c.problem(gate.StaleVersion, "is not at the version that you named. Read it again, without If-Match.")
		case noneMatch.match(version):
			status = http.StatusNotModified
		case wanted != "" && (since == "" || since == control.ETag(version)):
			var ok bool
			if start, end, ok = parseRange(wanted, size); !ok {
				header.Set("Content-Range", fmt.Sprintf("bytes */%d", size))
				c.status = http.StatusRequestedRangeNotSatisfiable
				return c.problem(api.BadRequest, fmt.Sprintf("has %d bytes, and no such range. Ask for one range inside it, such as bytes=0-99.", size))
			}
			status = http.StatusPartialContent
			header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", start, end-1, size))
		}
		return nil
	}
	content, err := s.files.Read(c.r.Context(), c.caller, q)
	if err != nil {
		return err
	}
	defer content.Close()
	header.Set("ETag", control.ETag(content.Version))
	header.Set("Accept-Ranges", "bytes")
	header.Set("Content-Length", strconv.FormatInt(end-start, 10))
	if header.Set("Content-Type", "application/octet-stream"); q.Text {
		header.Set("Content-Type", "text/plain; charset=utf-8")
	}
	c.w.WriteHeader(status)
	switch out := (patientWriter{c.w}); {
	case q.Peek || status == http.StatusNotModified:
	case content.Stream == nil:
		_, _ = out.Write(content.Bytes[start:end]) // a client that has gone needs no answer
	default:
		if release, ok := s.host.Hold(); ok {
			defer release()
		}
		if _, err := io.CopyBuffer(out, io.NewSectionReader(content.Stream, start, end-start), make([]byte, streamChunk)); err != nil {
			panic(http.ErrAbortHandler) // net/http's way to cut an answer short
		}
	}
	return nil
}

func (c fileCall) problem(code gate.Code, text string) error {
	return &api.Error{Code: code, Path: api.Path(c.path), Message: api.Path(c.path).String() + " " + text}
}

// patientWriter gives the client its time anew for each chunk.
type patientWriter struct{ w http.ResponseWriter }

func (p patientWriter) Write(data []byte) (written int, err error) {
	for part := range slices.Chunk(data, streamChunk) {
		_ = http.NewResponseController(p.w).SetWriteDeadline(time.Now().Add(patience))
		n, err := p.w.Write(part)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
