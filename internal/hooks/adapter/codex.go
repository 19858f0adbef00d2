package adapter

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"guardfs/internal/api"
)

const (
	// codexSettings is the one place whose hooks Codex trusts without asking.
	codexSettings = "/etc/codex/config.toml"
	codexTools    = "^(Bash|apply_patch|view_image)$"
	// codexInstructions is how many bytes of AGENTS.md files go in the prompt, in all.
	codexInstructions = 32 << 10
)

func installCodex(s *Setup) error {
	if s.Conceals != nil && s.Conceals(codexSettings) {
		return fmt.Errorf("they go in a copy of %s, which the policy may keep from the run: pass it with --reveal, or keep it outside the workspace", codexSettings)
	}
	system, err := os.ReadFile(codexSettings)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: make it readable", err)
	}
	text, err := addCodexHooks(system, s.script())
	if err != nil {
		return fmt.Errorf("%s: %w: correct it", codexSettings, err)
	}
	s.Mounts[codexSettings] = s.path("config.toml")
	return s.write("config.toml", text)
}

// addCodexHooks returns the settings with hooks that run script, after their own.
func addCodexHooks(text []byte, script string) ([]byte, error) {
	settings := map[string]any{}
	if err := toml.Unmarshal(text, &settings); err != nil {
		return nil, err
	}
	hooks, _ := settings["hooks"].(map[string]any)
	if hooks == nil {
		hooks = map[string]any{}
	}
	for event, groups := range (handler{Command: script, Timeout: int64(timeout.Seconds())}).on(map[string]string{
		"SessionStart": "", "UserPromptSubmit": "", "SubagentStop": "", "PreToolUse": codexTools, "PostToolUse": codexTools,
		"PermissionRequest": "^apply_patch$",
	}) {
		own, _ := hooks[event].([]any)
		// An outer run's hooks would report each call again.
		own = slices.DeleteFunc(own, func(g any) bool { return strings.Contains(fmt.Sprint(g), "' 'hook' 'codex' '") })
		hooks[event] = append(own, groups[0])
	}
	settings["hooks"] = hooks
	return toml.Marshal(settings)
}

type codexPayload struct {
	common
	Agent      string `json:"agent_id"`
	Transcript string `json:"transcript_path"`
	Call       string `json:"tool_use_id"`
	Input      struct {
		Command string `json:"command"`
		Path    string `json:"path"`
	} `json:"tool_input"`
	Response json.RawMessage `json:"tool_response"`
}

func (p *codexPayload) event() api.HookEvent {
	e := api.HookEvent{Observer: p.Agent, Call: p.Call}
	switch p.Event {
	case "SessionStart":
		// A conversation that goes on may hold an older text.
		if e.Event = api.HookStart; p.Source == "startup" || p.Source == "clear" {
			e.Loaded = p.instructions()
		}
	case "UserPromptSubmit":
		e.Event = api.HookPrompt
	case "SubagentStop":
		if p.Agent != "" {
			e.Event = api.HookEnd
		}
	case "PreToolUse":
		e.Event = api.HookBefore
		p.describe(&e)
	case "PermissionRequest":
		// No PostToolUse follows a patch that fails, but Codex asks to retry it without its sandbox.
		e.Event = api.HookAsk
		p.describe(&e)
	case "PostToolUse":
		e.Event = api.HookAfter
		p.result(&e)
	}
	return e
}

func (p *codexPayload) describe(e *api.HookEvent) {
	switch p.Tool {
	case "apply_patch":
		e.Files = patchFiles(p.Dir, p.Input.Command)
	case "view_image":
		e.Files = p.Dir.file(p.Input.Path, api.ReadFile)
	case "Bash":
		e.Command, e.Marker = p.Input.Command, "CODEX_THREAD_ID="+cmp.Or(p.Agent, p.Session)
		// Codex turns a lone patch into a call of its own, and never ends this one.
		var alone bool
		if e.Files, alone = scriptPatches(p.Dir, e.Command); alone {
			*e = api.HookEvent{}
		}
	}
}

func (p *codexPayload) result(e *api.HookEvent) {
	var text string
	isText := json.Unmarshal(p.Response, &text) == nil
	switch p.Tool {
	case "apply_patch":
		status := between(text, "Exit code: ", "")
		e.Failed = len(status) > 0 && status[0] != "0"
	case "view_image":
		if e.Failed = isText; !isText {
			e.Loaded = []api.Path{p.Dir.path(p.Input.Path)}
		}
	case "Bash":
		e.Shown = text
		e.Batch, e.Room = p.script()
	}
}

func (p *codexPayload) reply(answer api.HookAnswer) reply {
	if p.Event == "PermissionRequest" {
		return reply{Specific: &specific{Event: p.Event, Permission: &permission{Behavior: deny, Message: answer.Refusal}}}
	}
	return p.common.reply(answer)
}

func (p *codexPayload) instructions() (files []api.Path) {
	room := codexInstructions
	for _, dir := range p.Dir.fromRoot() {
		for _, name := range []string{"AGENTS.override.md", "AGENTS.md"} {
			if n, ok := size(dir.path(name)); ok {
				if room -= n; room >= 0 {
					files = append(files, dir.path(name))
				}
				break
			}
		}
	}
	return files
}
