package control

import (
	"context"
	"path/filepath"

	"guardfs/internal/api"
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
			return api.Errorf(BadRequest, "%s does not take %q. Leave it out.", command, field)
		}
		return s.stream(c, q.Follow, func(ctx context.Context, answer api.Answer) error {
			return s.ws.History(ctx, c.caller, command, q, answer)
		})
	}
}

func checkPaths(paths ...api.Path) error {
	for _, path := range convert[string](paths) {
		if !filepath.IsLocal(path) || filepath.Clean(path) != path {
			return api.Errorf(BadRequest, "%q is not a path in the workspace. Give a clean, relative one.", path)
		}
	}
	return nil
}

// History has the daemon carry out a command, and passes on each message.
func (c Client) History(command api.HistoryCommand, q api.HistoryRequest, answer api.Answer) error {
	x, err := post(c, "/v1/"+string(command), q)
	if err != nil {
		return err
	}
	return x.messages(answer)
}
