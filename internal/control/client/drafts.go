package client

import (
	"net/http"
	"net/url"

	"guardfs/internal/api"
	"guardfs/internal/control"
	"guardfs/internal/rules/policy"
)

func draftURL(name api.DraftName) string { return control.DraftsPath + "/" + string(name) }

// Drafts lists the workspace's drafts.
func (c Client) Drafts() ([]api.Draft, error) { return get[[]api.Draft](c, control.DraftsPath) }

// OpenDraft starts a draft unless it exists, and returns where it is served.
func (c Client) OpenDraft(name api.DraftName, p policy.Policy, inMemory bool) (api.Draft, error) {
	packed := policy.Pack(p)
	return finish[api.Draft](sendJSON(c, http.MethodPut, draftURL(name), control.DraftRequest{Policy: &packed, InMemory: inMemory}))
}

// DiffDraft passes on a draft's patch.
func (c Client) DiffDraft(name api.DraftName, paths []api.Path, answer api.Answer) error {
	x, err := c.send(http.MethodGet, draftURL(name)+"?"+url.Values{"path": api.Convert[string](paths)}.Encode(), nil)
	if err != nil {
		return err
	}
	return x.messages(answer)
}

// ApplyDraft lands a draft, and passes on what became of each path.
func (c Client) ApplyDraft(name api.DraftName, q control.DraftRequest, answer api.Answer) error {
	x, err := post(c, draftURL(name), q)
	if err != nil {
		return err
	}
	return x.messages(answer)
}

// UpdateDraft merges the real directory into a draft, and passes on what became of each path.
func (c Client) UpdateDraft(name api.DraftName, answer api.Answer) error {
	x, err := c.send(http.MethodPatch, draftURL(name), nil)
	if err != nil {
		return err
	}
	return x.messages(answer)
}

// DiscardDraft drops a draft.
func (c Client) DiscardDraft(name api.DraftName) error {
	_, err := finish[api.Draft](c.send(http.MethodDelete, draftURL(name), nil))
	return err
}
