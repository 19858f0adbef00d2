package server

import (
	"context"
	"net/http"
	"path/filepath"

	"guardfs/internal/api"
	"guardfs/internal/history"
)

func historyHandler(command api.HistoryCommand) handler {
	return func(s *Server, c *call) error {
		q, err := decode[api.HistoryRequest](c)
		if err == nil && (q.Path != "" || command == api.RestoreCommand) {
			err = checkPaths(q.Path)
		}
		if err != nil {
			return err
		}
		if field := q.Surplus(command); field != "" {
			return api.Errorf(api.BadRequest, "%s does not take %q. Leave it out.", command, field)
		}
		return s.stream(c, q.Follow, func(ctx context.Context, answer api.Answer) error {
			return history.Do(ctx, s.ws, s.files, c.caller, command, q, answer)
		})
	}
}

func (s *Server) prune(c *call) error {
	if err := s.outsideOnly(c, "prune the history"); err != nil {
		return err
	}
	q, err := decode[api.PruneRequest](c)
	if err != nil {
		return err
	}
	if q.All && q.OlderThan != 0 {
		return api.Errorf(api.BadRequest, `"all" and "older_than" exclude each other. Leave one out.`)
	}
	pruned, err := s.ws.Recorder().Prune(c.caller.Rights, q)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, pruned)
}

func checkPaths(paths ...api.Path) error {
	for _, path := range api.Convert[string](paths) {
		if !filepath.IsLocal(path) || filepath.Clean(path) != path {
			return api.Errorf(api.BadRequest, "%q is not a path in the workspace. Give a clean, relative one.", path)
		}
	}
	return nil
}
