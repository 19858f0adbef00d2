package adapter

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"guardfs/internal/api"
	"guardfs/internal/hooks/shown"
)

// agent is one program's adapter.
type agent struct {
	install    func(*Setup) error
	newPayload func() payload
}

// payload is what an agent gives its hook.
type payload interface {
	// event has no kind if the daemon need not hear of it.
	event() api.HookEvent
	// conversation names the main conversation, and says if the payload shows that it began earlier.
	conversation() (id string, resumed bool)
	// reply puts an answer that is not empty in the agent's form.
	reply(api.HookAnswer) reply
}

// reply is what a hook prints. Each agent reads some of the fields.
type reply struct {
	Decision string    `json:"decision,omitempty"`
	Reason   string    `json:"reason,omitempty"`
	Specific *specific `json:"hookSpecificOutput,omitempty"`
}

type specific struct {
	Event      string      `json:"hookEventName"`
	Decision   string      `json:"permissionDecision,omitempty"`
	Reason     string      `json:"permissionDecisionReason,omitempty"`
	Context    string      `json:"additionalContext,omitempty"`
	Permission *permission `json:"decision,omitempty"`
}

// permission answers a question in the user's place.
type permission struct {
	Behavior string `json:"behavior"`
	Message  string `json:"message"`
}

const deny = "deny"

var agents = map[string]agent{
	"claude":   {installClaude, func() payload { return new(claudePayload) }},
	"codex":    {installCodex, func() payload { return new(codexPayload) }},
	"gemini":   {installGemini, func() payload { return new(geminiPayload) }},
	"opencode": {installOpenCode, func() payload { return new(openCodePayload) }},
}

func find(name string) (agent, error) {
	a, ok := agents[name]
	if !ok {
		return a, fmt.Errorf("there are no hooks for %.60q: use one of %s", name, strings.Join(slices.Sorted(maps.Keys(agents)), ", "))
	}
	return a, nil
}

// Relay reads one payload of the named agent, sends its event, and writes the
// reply if there is anything to say.
func Relay(name string, in io.Reader, out io.Writer, send func(api.HookEvent) (api.HookAnswer, error)) error {
	a, err := find(name)
	if err != nil {
		return err
	}
	p := a.newPayload()
	if err := json.NewDecoder(in).Decode(p); err != nil {
		return err
	}
	event := p.event()
	if event.Event == "" {
		return nil
	}
	if event.Event == api.HookStart || event.Event == api.HookPrompt {
		event.Conversation, event.Resumed = p.conversation()
	}
	event.FromChild, event.Shown = true, shown.Head(event.Shown, api.MaxShown)
	answer, err := send(event)
	if err != nil || answer == (api.HookAnswer{}) {
		return err
	}
	return json.NewEncoder(out).Encode(p.reply(answer))
}

// common is what Claude Code, Codex and Gemini CLI put in every payload.
type common struct {
	Event   string    `json:"hook_event_name"`
	Session string    `json:"session_id"`
	Dir     directory `json:"cwd"`
	Tool    string    `json:"tool_name"`
	Prompt  string    `json:"prompt"`
	// Source says why a session starts.
	Source string `json:"source"`
}

func (c common) conversation() (id string, resumed bool) {
	return c.Session, c.Source == "resume" || c.Source == "fork"
}

func (c common) reply(answer api.HookAnswer) reply {
	if answer.Refusal != "" {
		return reply{Specific: &specific{Event: c.Event, Decision: deny, Reason: answer.Refusal}}
	}
	return reply{Specific: &specific{Event: c.Event, Context: answer.Notice}}
}
