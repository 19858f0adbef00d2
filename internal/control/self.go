package control

import (
	"net/http"

	"guardfs/containment"
)

// Self is the answer to GET /v1/self: what the daemon makes of the caller.
type Self struct {
	// Run is true if the caller is inside a run.
	Run bool `json:"run"`
	// Hidden holds the patterns of protect.hidden that bind it.
	Hidden []string `json:"hidden"`
}

// Self describes the calling process.
func (c Client) Self() (Self, error) { return get[Self](c, "/v1/self") }

func (s *Server) self(c *call) error {
	self := Self{Run: c.caller.Run != nil, Hidden: []string{}}
	if rights := c.caller.Rights; rights.Rules.Mode != containment.FullAccess {
		self.Hidden = append(self.Hidden, rights.Policy.Protect.Hidden...)
	}
	return reply(c, http.StatusOK, self)
}
