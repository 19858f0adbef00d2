package server

import (
	"context"
	"net/http"

	"github.com/sirupsen/logrus"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
)

// sign hands an object to the process that started the caller's run, which is outside the sandbox.
func (s *Server) sign(c *call) error {
	request, err := decode[api.SignRequest](c)
	if err != nil {
		return err
	}
	link, found := s.links.Load(c.caller.Run.Outermost())
	if !found || c.caller.Rights.Rules.Mode == containment.ReadOnly {
		return api.Errorf(gate.SandboxDenied, "only a run that may write the workspace has commits signed. Sign outside guardfs.")
	}
	may := c.caller.Rights.Policy.Sandbox
	order := api.SignOrder{SignRequest: request, Commits: may.SignCommits, Tags: may.SignTags}
	answer, answered := link.(*runLink).ask(context.WithoutCancel(c.r.Context()), api.RunMessage{Sign: &order})
	switch {
	case !answered:
		return api.Errorf(gate.IOError, "the run's signer does not answer. Try again.")
	case answer.Signed == nil:
		return api.Errorf(gate.SandboxDenied, "%s.", answer.Unsigned)
	}
	logrus.WithFields(logrus.Fields{"workspace": s.ws.Dir(), "session": c.caller.Session.Name, "of": answer.Signed.Of}).Info("signed")
	return reply(c, http.StatusOK, *answer.Signed)
}
