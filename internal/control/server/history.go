package server

import (
	"context"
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
			return history.Do(ctx, s.ws, c.caller, command, q, answer)
		})
	}
}

func checkPaths(paths ...api.Path) error {
	for _, path := range api.Convert[string](paths) {
		if !filepath.IsLocal(path) || filepath.Clean(path) != path {
			return api.Errorf(api.BadRequest, "%q is not a path in the workspace. Give a clean, relative one.", path)
		}
	}
	return nil
}
