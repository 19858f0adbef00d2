package server

import (
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/fileservice"
	"guardfs/internal/session"
	"guardfs/internal/workspace"
)

// fileCall is a request to the file service. Its caller is on the request's terms.
type fileCall struct {
	*call
	caller workspace.Caller
	query  url.Values
}

// service returns the handler of an endpoint that takes these parameters, as
// well as the terms.
func service(handle func(*Server, fileCall) error, parameters ...string) handler {
	return func(s *Server, c *call) error {
		query, terms, err := parseQuery(c.r.URL.RawQuery, parameters)
		if err != nil {
			return err
		}
		info := s.host.Info()
		terms.Private = info.Private
		if writes := c.r.Method == http.MethodPut || c.r.Method == http.MethodPatch; writes && info.Private && terms.Session == "" && c.caller.Run == nil {
			return api.Errorf(gate.SandboxDenied, "the caller is in no run, so it has no session that may write. Add ?session=NAME, or start it with guardfs run.")
		}
		return s.files.Serve(c.caller, terms, func(client workspace.Caller) error {
			if c.path, err = s.local(c.path); err != nil {
				return err
			}
			return handle(s, fileCall{c, client, query})
		})
	}
}

// parseQuery refuses what it does not know: a misspelt scope or mode would
// otherwise give the request more than was meant.
func parseQuery(raw string, parameters []string) (query url.Values, terms fileservice.Terms, err error) {
	known := append([]string{"session", "scope", "mode"}, parameters...)
	if query, err = url.ParseQuery(raw); err != nil {
		return nil, terms, api.Errorf(api.BadRequest, "cannot read the query: %v. Percent-encode it.", err)
	}
	for name, values := range query {
		if !slices.Contains(known, name) || len(values) > 1 {
			return nil, terms, api.Errorf(api.BadRequest, "the parameter %.40q is unknown or repeated. Use each of %s at most once.", name, strings.Join(known, ", "))
		}
	}
	terms = fileservice.Terms{Session: query.Get("session"), Scope: query.Get("scope")}
	if query.Has("scope") && !session.ValidScope(terms.Scope) {
		return nil, terms, api.Errorf(api.BadRequest, "%.140q cannot name a scope. Use 1 to 128 printable characters.", terms.Scope)
	}
	if query.Has("mode") {
		if err := terms.Mode.UnmarshalText([]byte(query.Get("mode"))); err != nil {
			return nil, terms, api.Errorf(api.BadRequest, "%v.", err)
		}
	}
	return query, terms, nil
}

func (c fileCall) flag(name string, otherwise bool) (bool, error) {
	switch value := c.query.Get(name); {
	case !c.query.Has(name):
		return otherwise, nil
	case value == "true" || value == "false":
		return value == "true", nil
	}
	return false, api.Errorf(api.BadRequest, "the parameter %s has no such value. Use true or false.", name)
}

// local turns a path below the mountpoint into the workspace's own.
func (s *Server) local(target string) (string, error) {
	if len(target) >= unix.PathMax {
		return "", api.Errorf(gate.TooLarge, "the path is over %d bytes. Shorten it.", unix.PathMax-1)
	}
	if point := string(s.host.Info().Mountpoint); containment.Within(point, target) {
		return "." + target[len(point):], nil
	}
	return target, nil
}

func (s *Server) resolve(c fileCall) error {
	resolved, err := s.files.Resolve(c.caller, c.path)
	if err != nil {
		return err
	}
	// A run has the mount at the workspace's path, unless it works in the mountpoint.
	info := s.host.Info()
	root := info.Workspace
	cwd, _ := os.Readlink("/proc/" + strconv.Itoa(c.caller.PID) + "/cwd")
	if !info.Private && c.caller.Run == nil || containment.Within(string(info.Mountpoint), cwd) {
		root = info.Mountpoint
	}
	resolved.ProcessPath = api.Path(path.Join(string(root), string(resolved.Path)))
	resolved.URL = "file://" + resolved.ProcessPath.URL()
	return reply(c.call, http.StatusOK, resolved)
}

func (s *Server) contains(c fileCall) error {
	if c.query.Get("child") == "" {
		return api.Errorf(api.BadRequest, "the request names no child. Add ?child=PATH.")
	}
	child, err := s.local(c.query.Get("child"))
	if err != nil {
		return err
	}
	contains, err := s.files.Contains(c.caller, c.path, child)
	if err != nil {
		return err
	}
	return reply(c.call, http.StatusOK, api.Contains{Contains: contains})
}

func (s *Server) info(c fileCall) error {
	follow, err := c.flag("follow", true)
	if err != nil {
		return err
	}
	info, err := s.files.Info(c.caller, c.path, follow)
	if err != nil {
		return err
	}
	return reply(c.call, http.StatusOK, info)
}

func (s *Server) entries(c fileCall) error {
	entries, err := s.files.Entries(c.caller, c.path)
	if err != nil {
		return err
	}
	return reply(c.call, http.StatusOK, entries)
}

func (s *Server) dropScope(c fileCall) error {
	return reply(c.call, http.StatusOK, api.ScopeDropped{Dropped: s.files.DropScope(c.caller, c.path)})
}

// fileAnswer is what the file service sends as JSON.
type fileAnswer interface {
	api.Resolved | api.Contains | api.Info | []api.Entry | api.Change | api.ScopeDropped
}
