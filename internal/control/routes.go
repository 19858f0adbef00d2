package control

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"guardfs/gate"
	"guardfs/internal/history"
	"guardfs/internal/report"
)

type handler func(*Server, *call) error

const (
	runsPath   = "/v1/runs"
	stopPath   = "/v1/stop"
	statusPath = "/v1/status"
)

// routes lists the endpoints. One whose path ends in a slash takes a PATH.
// http.ServeMux would clean that PATH, and redirect.
var routes = []struct {
	method, path string
	handle       handler
}{
	{http.MethodGet, statusPath, (*Server).status},
	{http.MethodGet, "/v1/self", (*Server).self},
	{http.MethodGet, "/v1/stat/", (*Server).stat},
	{http.MethodGet, "/v1/why/", (*Server).why},
	{http.MethodGet, "/v1/versions", (*Server).versions},
	{http.MethodGet, "/v1/sessions", (*Server).sessions},
	{http.MethodGet, "/v1/refusals", (*Server).refusals},
	{http.MethodGet, "/v1/events", (*Server).events},
	{http.MethodGet, "/v1/resolve/", service((*Server).resolve)},
	{http.MethodGet, "/v1/contains/", service((*Server).contains, "child")},
	{http.MethodGet, "/v1/info/", service((*Server).info, "follow")},
	{http.MethodGet, "/v1/list/", service((*Server).entries)},
	{http.MethodGet, "/v1/files/", service((*Server).read, "text", "max_bytes")},
	{http.MethodPut, "/v1/files/", service((*Server).write, "show")},
	{http.MethodPatch, "/v1/files/", service((*Server).write, "show")},
	{http.MethodDelete, "/v1/scopes/", service((*Server).dropScope)},
	{http.MethodPost, "/v1/observe", (*Server).observe},
	{http.MethodPost, "/v1/log", historyHandler(history.LogCommand)},
	{http.MethodPost, "/v1/diff", historyHandler(history.DiffCommand)},
	{http.MethodPost, "/v1/undo", historyHandler(history.UndoCommand)},
	{http.MethodPost, "/v1/restore", historyHandler(history.RestoreCommand)},
	{http.MethodGet, draftsPath, (*Server).drafts},
	{http.MethodPut, draftsPath + "/", onDraft("start a draft", (*Server).openDraft)},
	{http.MethodGet, draftsPath + "/", onDraft("show a draft", (*Server).diffDraft)},
	{http.MethodPost, draftsPath + "/", onDraft("apply a draft", (*Server).applyDraft)},
	{http.MethodDelete, draftsPath + "/", onDraft("discard a draft", (*Server).discardDraft)},
	{http.MethodPost, runsPath, (*Server).run},
	{http.MethodPost, stopPath, (*Server).stop},
}

func (c *call) route() (handler, error) {
	var allowed []string
	for _, route := range routes {
		rest, ok := strings.CutPrefix(c.r.URL.Path, route.path)
		if !ok || rest != "" && !strings.HasSuffix(route.path, "/") {
			continue
		}
		head := c.r.Method == http.MethodHead && route.method == http.MethodGet
		if c.r.Method != route.method && !head {
			allowed = append(allowed, route.method)
			continue
		}
		if c.path = rest; rest == "" {
			c.path = "."
		}
		return route.handle, nil
	}
	if methods := strings.Join(allowed, ", "); methods != "" {
		c.w.Header().Set("Allow", methods)
		c.status = http.StatusMethodNotAllowed
		return nil, failure(BadRequest, "%s does not take %s. Use %s.", report.Path(c.r.URL.Path), c.r.Method, methods)
	}
	known := make([]string, len(routes))
	for i, route := range routes {
		if known[i] = route.path; strings.HasSuffix(route.path, "/") {
			known[i] += "PATH"
		}
	}
	return nil, failure(gate.NotFound, "there is no endpoint %s. Use one of %s.", report.Path(c.r.URL.Path), strings.Join(slices.Compact(known), ", "))
}

// list makes an empty list [] in JSON, not null.
func list[T report.File | report.Session | report.Event | report.Draft](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

func (s *Server) status(c *call) error {
	status := Status{Info: s.host.Info(), Sessions: list(s.ws.Sessions()), Counters: s.ws.Counters(), Requests: s.host.Requests()}
	if s.outsideOnly(c, "") == nil {
		status.Drafts = s.host.Drafts().List()
	}
	return reply(c, http.StatusOK, status)
}

func (s *Server) versions(c *call) error { return reply(c, http.StatusOK, list(s.ws.Versions())) }
func (s *Server) sessions(c *call) error { return reply(c, http.StatusOK, list(s.ws.Sessions())) }
func (s *Server) refusals(c *call) error { return reply(c, http.StatusOK, list(s.ws.Refusals())) }

func (s *Server) stat(c *call) error {
	caller, err := s.ws.As(c.caller, c.r.URL.Query().Get("session"))
	if err != nil {
		return err
	}
	defer caller.Done()
	file, err := s.ws.Stat(caller, c.path)
	if err != nil {
		return err
	}
	if file.Version != "" {
		c.w.Header().Set("ETag", `"`+string(file.Version)+`"`)
	}
	return reply(c, http.StatusOK, file)
}

func (s *Server) why(c *call) error {
	caller, err := s.ws.As(c.caller, c.r.URL.Query().Get("session"))
	if err != nil {
		return err
	}
	defer caller.Done()
	why, err := s.ws.Why(caller, c.path)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, why)
}

func (s *Server) observe(c *call) error {
	request, err := decode[observeRequest](c)
	switch {
	case err != nil:
		return err
	case len(request.Paths) == 0:
		return failure(BadRequest, `the request names no path. Send {"paths": ["PATH"]}.`)
	case len(request.Paths) > maxPaths:
		return failure(gate.TooLarge, "the request names over %d paths. Split it.", maxPaths)
	}
	if request.Session == "" {
		request.Session = c.r.URL.Query().Get("session")
	}
	caller, err := s.ws.As(c.caller, request.Session)
	if err != nil {
		return err
	}
	defer caller.Done()
	files := make([]report.File, len(request.Paths))
	for i, path := range request.Paths {
		if files[i], err = s.ws.Observe(caller, string(path)); err != nil {
			return err
		}
	}
	return reply(c, http.StatusOK, files)
}

func (s *Server) stop(c *call) error {
	if err := s.outsideOnly(c, "stop the daemon"); err != nil {
		return err
	}
	request, err := decode[StopRequest](c)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, s.host.Stop(request))
}

// events streams one JSON object a line, until the client leaves or stalls.
func (s *Server) events(c *call) error {
	c.done()
	events, cancel := s.ws.Subscribe()
	defer cancel()
	c.w.Header().Set("Content-Type", "application/x-ndjson")
	stream, encoder := http.NewResponseController(c.w), json.NewEncoder(c.w)
	_ = stream.SetWriteDeadline(time.Now().Add(patience))
	// A burst of events goes out in one write.
	for c.r.Method != http.MethodHead && (len(events) > 0 || stream.Flush() == nil) {
		select {
		case event, open := <-events:
			_ = stream.SetWriteDeadline(time.Now().Add(patience))
			if sent := open && encoder.Encode(event) == nil; sent {
				continue
			}
		case <-c.r.Context().Done():
		case <-s.closing:
			_ = stream.SetWriteDeadline(time.Now().Add(patience))
		}
		break
	}
	return nil
}
