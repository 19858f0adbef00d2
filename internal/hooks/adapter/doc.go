// Package adapter connects an agent's own hooks to the daemon's protocol.
//
// Install writes what an agent must load so that it runs `guardfs hook AGENT`
// around each tool call. That command calls Relay, which turns the agent's payload
// into an api.HookEvent, and the api.HookAnswer into what the agent shows its model.
//
//	Agent        Loads                             Found through
//	Claude Code  a plugin                          CLAUDE_CODE_PLUGIN_DIRS
//	Codex        hooks in its system settings      a mount at /etc/codex/config.toml
//	Gemini CLI   an extension                      a mount in ~/.gemini/extensions
//	OpenCode     a plugin                          OPENCODE_CONFIG_CONTENT
//
// No reply allows a call, so the user's permission rules still apply. Where it
// is unclear whether the model got some text, the event leaves it out: that may
// cost a refusal, but loses no work.
package adapter
