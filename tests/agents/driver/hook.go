package driver

import "guardfs/tests/agents/mock"

// NeedsApproval in a file's name makes a tool's write to it wait for [Options.Approver].
const NeedsApproval = "permission_prompt"

// hook is a user's own hook that runs before the tools that a pattern matches.
type hook struct{ tools, command string }

// userHooks returns the hooks of an agent that has no headless prompt, so that the approver is one of them.
func (o Options) userHooks(writingTools string) (hooks []hook) {
	if o.Hook != "" {
		hooks = append(hooks, hook{".*", o.Hook})
	}
	if o.Approver != "" {
		hooks = append(hooks, hook{writingTools, "if grep -q " + NeedsApproval + "; then " + o.Approver + "; fi"})
	}
	return hooks
}

// hookSettings has the form that Claude Code, Codex and Gemini CLI share.
func hookSettings(event string, hooks []hook) mock.Object {
	groups := []mock.Object{}
	for _, h := range hooks {
		groups = append(groups, mock.Object{"matcher": h.tools, "hooks": []mock.Object{{"type": "command", "command": h.command}}})
	}
	return mock.Object{event: groups}
}
