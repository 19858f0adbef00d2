package hooks

import (
	"context"
	"time"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/fileservice"
	"guardfs/internal/held/view"
	"guardfs/internal/hooks/loop"
	"guardfs/internal/hooks/shown"
	"guardfs/internal/versions"
	"guardfs/internal/workspace"
)

const (
	// maxFiles is how many files one event may name.
	maxFiles = 1000
	// maxConversation is the longest name of a conversation, in bytes.
	maxConversation = 256
)

// Service answers the hooks of one workspace.
type Service struct {
	w     *workspace.Workspace
	views *view.Views
	files *fileservice.Service
	turns turns
}

// New returns the service of a workspace.
func New(views *view.Views, files *fileservice.Service) *Service {
	return &Service{w: views.Real(), views: views, files: files}
}

// event is one event in progress.
type event struct {
	*Service
	api.HookEvent
	sender   workspace.Caller
	agent    *loop.Agent
	observer *loop.Observer
	// self acts for the observer, with nothing that a call was granted.
	self workspace.Caller
	// viewed is set if a viewer printed into the call's result.
	viewed bool
	// mayBeCut is set if a later result of its batch may push some of it out.
	mayBeCut bool
	// patches are the diffs in that result.
	patches shown.Patches
}

// Handle acts on one event.
func (sv *Service) Handle(ctx context.Context, c workspace.Caller, sent api.HookEvent) (answer api.HookAnswer, err error) {
	if err := validate(sent); err != nil {
		return answer, err
	}
	e := event{Service: sv, HookEvent: sent, sender: c}
	if e.agent, err = sv.w.SessionTable().Hook(c, sent.FromChild); err != nil {
		return answer, err
	}
	e.observer = e.agent.Observer(sent.Observer)
	if sent.Several && sent.Observer != "" {
		e.observer.Session.Several.Store(true)
	}
	if sent.Conversation != "" && sent.Observer == "" {
		sv.w.SessionTable().Converse(e.agent, sent.Conversation)
	}
	if sent.Resumed {
		e.observer.Resumed()
	}
	e.self = c.In(e.agent, e.agent.NewCall(e.observer, api.HookEvent{}))
	for _, path := range sent.Loaded {
		e.withFile(string(path), e.observe)
	}
	switch sent.Event {
	case api.HookBefore:
		answer.Refusal = e.before(ctx)
	case api.HookAsk:
		if e.agent.EndRefused(e.observer, e.resolveFiles(), now()) {
			answer.Refusal = e.news()
		}
	case api.HookAfter:
		e.cut()
		e.after()
		answer.Notice = e.news()
	case api.HookPrompt:
		e.agent.Abandon(e.observer, now())
		answer.Notice = e.news()
	case api.HookEnd:
		e.agent.Finish(e.observer, now())
	}
	if sent.Observer == "" && (sent.Event != api.HookBefore || answer.Refusal != "") {
		sv.w.SessionTable().SaveConversation(c, e.agent)
	}
	return answer, nil
}

func validate(e api.HookEvent) error {
	switch e.Event {
	case api.HookStart, api.HookPrompt, api.HookBefore, api.HookAsk, api.HookAfter, api.HookEnd:
	default:
		return api.Errorf(api.BadRequest, "there is no event %q. Use start, prompt, before, ask, after or end.", e.Event)
	}
	if len(e.Shown) > api.MaxShown || len(e.Files)+len(e.Loaded) > maxFiles {
		return api.Errorf(gate.TooLarge, "an event takes %d bytes of shown text and %d files at most. Send less.", api.MaxShown, maxFiles)
	}
	if len(e.Conversation) > maxConversation {
		return api.Errorf(gate.TooLarge, "a conversation's name takes %d bytes at most. Send a shorter one.", maxConversation)
	}
	if e.Batch != "" && e.Room <= 0 {
		return api.Errorf(api.BadRequest, "a batch needs its room. Send how many bytes of its results reach the model.")
	}
	for _, f := range e.Files {
		switch f.Action {
		case api.ReadFile, api.EditFile, api.WriteFile, api.RemoveFile:
		default:
			return api.Errorf(api.BadRequest, "there is no action %q. Use read, edit, write or remove.", f.Action)
		}
	}
	return nil
}

// withFile runs step on a guarded file. Any other path is no business of the hooks.
func (e *event) withFile(path string, step func(*workspace.Request, versions.Locked)) {
	_ = e.files.WithFile(e.self, path, func(r *workspace.Request, s versions.Locked) error {
		if r.Gated(s.Paths) {
			step(r, s)
		}
		return nil
	}, func(*workspace.Request, string) error { return nil })
}

// observe makes the observer current on the file.
func (e *event) observe(r *workspace.Request, s versions.Locked) {
	if r.ObserveForAll(s) {
		e.keep(s)
		e.agent.DropAdvice(e.observer, s.Paths[0])
		r.Observed(s)
		e.agent.Knows(e.observer, loop.Known{Path: s.Paths[0]})
	}
}

// keep remembers the file's bytes, to tell later what has changed.
func (e *event) keep(s versions.Locked) {
	if s.Hash() {
		e.w.Seen().KeepAlways(s)
	}
}

func now() gate.Time { return gate.Time(time.Now().UnixNano()) }
