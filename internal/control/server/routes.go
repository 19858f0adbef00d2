package server

import (
	"net/http"
	"slices"
	"strings"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control"
)

type handler func(*Server, *call) error

// routes lists the endpoints. One whose path ends in a slash takes a PATH.
// http.ServeMux would clean that PATH, and redirect.
var routes = []struct {
	method, path string
	handle       handler
	// piped is set if it is served over pipes too. The sandbox that forbids a socket
	// may also forbid writes, so those that change a file are not.
	piped bool
}{
	{http.MethodGet, control.StatusPath, (*Server).status, true},
	{http.MethodGet, "/v1/self", (*Server).self, true},
	{http.MethodGet, "/v1/stat/", (*Server).stat, true},
	{http.MethodGet, "/v1/why/", (*Server).why, true},
	{http.MethodGet, "/v1/versions", (*Server).versions, true},
	{http.MethodGet, "/v1/sessions", (*Server).sessions, true},
	{http.MethodGet, "/v1/refusals", (*Server).refusals, true},
	{http.MethodGet, "/v1/events", (*Server).events, false},
	{http.MethodGet, "/v1/resolve/", service((*Server).resolve), false},
	{http.MethodGet, "/v1/contains/", service((*Server).contains, "child"), false},
	{http.MethodGet, "/v1/info/", service((*Server).info, "follow"), false},
	{http.MethodGet, "/v1/list/", service((*Server).entries), false},
	{http.MethodGet, "/v1/files/", service((*Server).read, "text", "max_bytes"), false},
	{http.MethodPut, "/v1/files/", service((*Server).write, "show"), false},
	{http.MethodPatch, "/v1/files/", service((*Server).write, "show"), false},
	{http.MethodDelete, "/v1/scopes/", service((*Server).dropScope), false},
	{http.MethodPost, "/v1/observe", (*Server).observe, true},
	{http.MethodPost, "/v1/work", (*Server).work, true},
	{http.MethodPost, "/v1/hooks", (*Server).hook, false},
	{http.MethodPost, "/v1/sign", (*Server).sign, false},
	{http.MethodPost, "/v1/log", historyHandler(api.LogCommand), true},
	{http.MethodPost, "/v1/diff", historyHandler(api.DiffCommand), true},
	{http.MethodPost, "/v1/undo", historyHandler(api.UndoCommand), false},
	{http.MethodPost, "/v1/restore", historyHandler(api.RestoreCommand), false},
	{http.MethodPost, "/v1/prune", (*Server).prune, false},
	{http.MethodPost, "/v1/held/list", heldHandler(api.ListHeld), true},
	{http.MethodPost, "/v1/held/diff", heldHandler(api.DiffHeld), true},
	{http.MethodPost, "/v1/held/apply", heldHandler(api.ApplyHeld), false},
	{http.MethodPost, "/v1/held/discard", heldHandler(api.DiscardHeld), false},
	{http.MethodGet, control.DraftsPath, (*Server).drafts, false},
	{http.MethodPut, control.DraftsPath + "/", onDraft("start a draft", (*Server).openDraft), false},
	{http.MethodGet, control.DraftsPath + "/", onDraft("show a draft", (*Server).diffDraft), false},
	{http.MethodPost, control.DraftsPath + "/", onDraft("apply a draft", (*Server).applyDraft), false},
	{http.MethodPatch, control.DraftsPath + "/", onDraft("update a draft", (*Server).updateDraft), false},
	{http.MethodDelete, control.DraftsPath + "/", onDraft("discard a draft", (*Server).discardDraft), false},
	{http.MethodPost, control.RunsPath, (*Server).run, false},
	{http.MethodPost, control.NumbersPath, (*Server).reserveNumber, false},
	{http.MethodPost, control.StopPath, (*Server).stop, false},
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
		if c.peer.Piped && !route.piped {
			return nil, api.Errorf(gate.PermissionDenied, "another sandbox around this command, such as an agent's own, forbids sockets. Run it outside that sandbox.")
		}
		if c.path = rest; rest == "" {
			c.path = "."
		}
		return route.handle, nil
	}
	if methods := strings.Join(allowed, ", "); methods != "" {
		c.w.Header().Set("Allow", methods)
		c.status = http.StatusMethodNotAllowed
		return nil, api.Errorf(api.BadRequest, "%s does not take %s. Use %s.", api.Path(c.r.URL.Path), c.r.Method, methods)
	}
	known := make([]string, len(routes))
	for i, route := range routes {
		if known[i] = route.path; strings.HasSuffix(route.path, "/") {
			known[i] += "PATH"
		}
	}
	return nil, api.Errorf(gate.NotFound, "there is no endpoint %s. Use one of %s.", api.Path(c.r.URL.Path), strings.Join(slices.Compact(known), ", "))
}
