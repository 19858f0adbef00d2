package client

import "guardfs/internal/api"

// Hook reports a moment in an agent's loop, and returns what to tell its model.
func (c Client) Hook(event api.HookEvent) (api.HookAnswer, error) {
	return finish[api.HookAnswer](post(c, "/v1/hooks", event))
}
