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
}{
	{http.MethodGet, control.StatusPath, (*Server).status},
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
	{http.MethodPost, "/v1/hooks", (*Server).hook},
	{http.MethodPost, "/v1/log", historyHandler(api.LogCommand)},
	{http.MethodPost, "/v1/diff", historyHandler(api.DiffCommand)},
	{http.MethodPost, "/v1/undo", historyHandler(api.UndoCommand)},
	{http.MethodPost, "/v1/restore", historyHandler(api.RestoreCommand)},
	{http.MethodPost, "/v1/prune", (*Server).prune},
	{http.MethodGet, control.DraftsPath, (*Server).drafts},
	{http.MethodPut, control.DraftsPath + "/", onDraft("start a draft", (*Server).openDraft)},
	{http.MethodGet, control.DraftsPath + "/", onDraft("show a draft", (*Server).diffDraft)},
	{http.MethodPost, control.DraftsPath + "/", onDraft("apply a draft", (*Server).applyDraft)},
	{http.MethodDelete, control.DraftsPath + "/", onDraft("discard a draft", (*Server).discardDraft)},
	{http.MethodPost, control.RunsPath, (*Server).run},
	{http.MethodPost, control.StopPath, (*Server).stop},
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
