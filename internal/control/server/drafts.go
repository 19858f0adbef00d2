package server

import (
	"cmp"
	"context"
	"net/http"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control"
	"guardfs/internal/draft"
	"guardfs/internal/draft/apply"
	"guardfs/internal/rules/policy"
	"guardfs/internal/workspace"
)

// Drafts is the drafts that a daemon holds.
type Drafts interface {
	List() []api.Draft
	// Measure brings the sizes that List gives up to date.
	Measure()
	// Open starts the draft if need be, and has it served.
	Open(name draft.Name, p policy.Policy, inMemory bool) (api.Draft, error)
	Diff(c workspace.Caller, name draft.Name, paths []api.Path, answer api.Answer) error
	Apply(c workspace.Caller, name draft.Name, q apply.Request) (apply.Result, error)
	Update(c workspace.Caller, name draft.Name) ([]api.Step, error)
	Discard(name draft.Name) (api.Draft, error)
}

// outsideOnly refuses a caller that may not steer the daemon itself.
func (s *Server) outsideOnly(c *call, action string) error {
	if c.caller.Confined() {
		return api.Errorf(gate.SandboxDenied, "a process inside a run or another sandbox may not %s. Do it from outside.", action)
	}
	if info := s.host.Info(); info.Draft != "" {
		return api.Errorf(api.BadRequest, "this is the draft %s, which cannot %s. Do it in %s.", info.Draft, action, info.Workspace)
	}
	return nil
}

func (s *Server) drafts(c *call) error {
	if err := s.outsideOnly(c, "list drafts"); err != nil {
		return err
	}
	s.host.Drafts().Measure()
	return reply(c, http.StatusOK, list(s.host.Drafts().List()))
}

// onDraft makes a handler of a request whose PATH is a draft's name.
func onDraft(action string, handle func(*Server, *call, draft.Name) error) handler {
	return func(s *Server, c *call) error {
		if err := s.outsideOnly(c, action); err != nil {
			return err
		}
		name, err := draft.ParseName(c.path)
		if err != nil {
			return api.Errorf(api.BadRequest, "%v.", err)
		}
		return handle(s, c, name)
	}
}

func (s *Server) draftRequest(c *call) (q control.DraftRequest, p policy.Policy, err error) {
	if q, err = decode[control.DraftRequest](c); err != nil {
		return q, p, err
	}
	if s.ws.Displaced() {
		return q, p, api.Errorf(gate.NotFound, "the workspace has been moved or deleted. Move it back, or take a draft's changes from: guardfs draft diff NAME")
	}
	if q.Policy == nil {
		p, err = policy.Load(policy.Sources{Workspace: s.ws.Dir()})
	} else {
		p, err = checkPolicy(*q.Policy)
	}
	return q, p, err
}

func (s *Server) openDraft(c *call, name draft.Name) error {
	q, p, err := s.draftRequest(c)
	if err != nil {
		return err
	}
	opened, err := s.host.Drafts().Open(name, p, q.InMemory)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, opened)
}

func (s *Server) diffDraft(c *call, name draft.Name) error {
	paths := api.Convert[api.Path](c.r.URL.Query()["path"])
	if err := checkPaths(paths...); err != nil {
		return err
	}
	return s.stream(c, false, func(_ context.Context, answer api.Answer) error {
		return s.host.Drafts().Diff(c.caller, name, paths, answer)
	})
}

func (s *Server) applyDraft(c *call, name draft.Name) error {
	q, p, err := s.draftRequest(c)
	if err == nil {
		err = checkPaths(q.Skip...)
	}
	if err != nil {
		return err
	}
	return s.stream(c, false, func(_ context.Context, answer api.Answer) error {
		landed, err := s.host.Drafts().Apply(c.caller, name, apply.Request{Policy: p, Skip: q.Skip, Branch: q.Branch, DryRun: q.DryRun})
		if err == nil {
			err = answer(api.Message{Plan: &api.Plan{Session: string(name), As: landed.Session, Steps: len(landed.Steps)}})
		}
		return cmp.Or(answerSteps(answer, landed.Steps), err)
	})
}

func answerSteps(answer api.Answer, steps []api.Step) (err error) {
	for i := 0; i < len(steps) && err == nil; i++ {
		err = answer(api.Message{Step: &steps[i]})
	}
	return err
}

func (s *Server) updateDraft(c *call, name draft.Name) error {
	_, p, err := s.draftRequest(c)
	if err != nil {
		return err
	}
	return s.stream(c, false, func(_ context.Context, answer api.Answer) error {
		steps, err := s.host.Drafts().Update(c.caller.Under(p), name)
		if err != nil {
			return err
		}
		return answerSteps(answer, steps)
	})
}

func (s *Server) discardDraft(c *call, name draft.Name) error {
	discarded, err := s.host.Drafts().Discard(name)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, discarded)
}
