package control

import (
	"context"
	"net/http"
	"net/url"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/draft"
	"guardfs/internal/rules/policy"
	"guardfs/internal/workspace"
)

const draftsPath = "/v1/drafts"

// Drafts is the drafts that a daemon holds.
type Drafts interface {
	List() []api.Draft
	// Open starts the draft if need be, and has it served. Limit is in bytes.
	Open(name draft.Name, limit int64) (api.Draft, error)
	Diff(c workspace.Caller, name draft.Name, paths []api.Path, answer api.Answer) error
	Apply(c workspace.Caller, name draft.Name, q workspace.Landing) (workspace.Landed, error)
	Discard(name draft.Name) (api.Draft, error)
}

// DraftRequest holds the arguments of opening or applying a draft.
type DraftRequest struct {
	// Policy, if left out, is the workspace's own.
	Policy *Policy    `json:"policy,omitempty"`
	Skip   []api.Path `json:"skip,omitempty"`
	DryRun bool       `json:"dry_run,omitempty"`
}

// outsideOnly refuses a caller that may not steer the daemon itself.
func (s *Server) outsideOnly(c *call, action string) error {
	if c.caller.Confined() {
		return api.Errorf(gate.SandboxDenied, "a process inside a run or another sandbox may not %s. Do it from outside.", action)
	}
	if info := s.host.Info(); info.Draft != "" {
		return api.Errorf(BadRequest, "this is the draft %s, which cannot %s. Do it in %s.", info.Draft, action, info.Workspace)
	}
	return nil
}

func (s *Server) drafts(c *call) error {
	if err := s.outsideOnly(c, "list drafts"); err != nil {
		return err
	}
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
			return api.Errorf(BadRequest, "%v.", err)
		}
		return handle(s, c, name)
	}
}

func (s *Server) draftRequest(c *call) (q DraftRequest, p policy.Policy, err error) {
	if q, err = decode[DraftRequest](c); err != nil {
		return q, p, err
	}
	if s.ws.Displaced() {
		return q, p, api.Errorf(gate.NotFound, "the workspace has been moved or deleted. Move it back, or take a draft's changes from: guardfs draft diff NAME")
	}
	if q.Policy == nil {
		p, err = policy.Load(policy.Sources{Workspace: s.ws.Dir()})
	} else {
		p, err = q.Policy.check()
	}
	return q, p, err
}

func (s *Server) openDraft(c *call, name draft.Name) error {
	_, p, err := s.draftRequest(c)
	if err != nil {
		return err
	}
	opened, err := s.host.Drafts().Open(name, int64(p.Draft.MaxMiB)<<20)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, opened)
}

func (s *Server) diffDraft(c *call, name draft.Name) error {
	paths := convert[api.Path](c.r.URL.Query()["path"])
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
		landed, err := s.host.Drafts().Apply(c.caller, name, workspace.Landing{Policy: p, Skip: q.Skip, DryRun: q.DryRun})
		if err == nil {
			err = answer(api.Message{Plan: &api.Plan{Session: string(name), As: landed.Session, Steps: len(landed.Steps)}})
		}
		for _, step := range landed.Steps {
			if lost := answer(api.Message{Step: &step}); lost != nil {
				return lost
			}
		}
		return err
	})
}

func (s *Server) discardDraft(c *call, name draft.Name) error {
	discarded, err := s.host.Drafts().Discard(name)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, discarded)
}

func draftURL(name draft.Name) string { return draftsPath + "/" + string(name) }

// Drafts lists the workspace's drafts.
func (c Client) Drafts() ([]api.Draft, error) { return get[[]api.Draft](c, draftsPath) }

// OpenDraft starts a draft unless it exists, and returns where it is served.
func (c Client) OpenDraft(name draft.Name, p policy.Policy) (api.Draft, error) {
	packed := Pack(p)
	return finish[api.Draft](sendJSON(c, http.MethodPut, draftURL(name), DraftRequest{Policy: &packed}))
}

// DiffDraft passes on a draft's patch.
func (c Client) DiffDraft(name draft.Name, paths []api.Path, answer api.Answer) error {
	x, err := c.send(http.MethodGet, draftURL(name)+"?"+url.Values{"path": convert[string](paths)}.Encode(), nil)
	if err != nil {
		return err
	}
	return x.messages(answer)
}

// ApplyDraft lands a draft, and passes on what became of each path.
func (c Client) ApplyDraft(name draft.Name, q DraftRequest, answer api.Answer) error {
	x, err := post(c, draftURL(name), q)
	if err != nil {
		return err
	}
	return x.messages(answer)
}

// DiscardDraft drops a draft.
func (c Client) DiscardDraft(name draft.Name) error {
	_, err := finish[api.Draft](c.send(http.MethodDelete, draftURL(name), nil))
	return err
}
