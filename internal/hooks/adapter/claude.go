package adapter

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"guardfs/internal/api"
	"guardfs/internal/hooks/shown"
)

const (
	claudePlugins = "CLAUDE_CODE_PLUGIN_DIRS"
	claudeTools   = "Read|Edit|MultiEdit|Write|NotebookEdit|Bash|Monitor|BashOutput|TaskOutput"
	// claudePreview is what the model gets of output that was saved to a file.
	claudePreview = 2000
	// claudeMention is a size up to which a mentioned file is inlined whole. The
	// real limit is in tokens.
	claudeMention = 48 << 10
)

func installClaude(s *Setup) error {
	// An outer run's plugin would report each call again.
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv(claudePlugins)), func(dir string) bool { return strings.Contains(dir, DirPrefix) })
	s.Env[claudePlugins] = strings.Join(append(dirs, s.path("")), string(filepath.ListSeparator))
	command := s.command()
	return s.writePlugin(".claude-plugin/plugin.json", handler{Command: command[0], Args: command[1:], Timeout: int64(timeout.Seconds())}.on(map[string]string{
		"SessionStart": "", "InstructionsLoaded": "", "UserPromptSubmit": "", "SubagentStop": "",
		"PreToolUse": claudeTools, "PostToolUse": claudeTools, "PostToolUseFailure": claudeTools,
	}))
}

type claudePayload struct {
	common
	Agent        string `json:"agent_id"`
	Call         string `json:"tool_use_id"`
	Instructions string `json:"file_path"`
	Input        struct {
		File     string `json:"file_path"`
		Notebook string `json:"notebook_path"`
		Old      string `json:"old_string"`
		Edits    []struct {
			Old string `json:"old_string"`
		} `json:"edits"`
		Command string `json:"command"`
	} `json:"tool_input"`
	Response json.RawMessage `json:"tool_response"`
	Error    string          `json:"error"`
}

type claudeResponse struct {
	Type string `json:"type"`
	File struct {
		Content string `json:"content"`
		First   int    `json:"startLine"`
		Lines   int    `json:"numLines"`
		Total   int    `json:"totalLines"`
		// Part is set if a notebook's cells were not all read.
		Part *struct{} `json:"part"`
	} `json:"file"`
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	Persisted string `json:"persistedOutputPath"`
	Task      struct {
		Output string `json:"output"`
	} `json:"task"`
}

func (p *claudePayload) event() api.HookEvent {
	e := api.HookEvent{Observer: p.Agent, Call: p.Call}
	switch p.Event {
	case "SessionStart":
		e.Event = api.HookStart
	case "InstructionsLoaded":
		e.Event, e.Loaded = api.HookStart, []api.Path{p.Dir.path(p.Instructions)}
	case "UserPromptSubmit":
		e.Event, e.Loaded = api.HookPrompt, p.mentions()
	case "SubagentStop":
		if p.Agent != "" {
			e.Event = api.HookEnd
		}
	case "PreToolUse":
		e.Event, e.Files, e.Command = api.HookBefore, p.files(), p.Input.Command
	case "PostToolUse":
		e.Event = api.HookAfter
		p.result(&e)
	case "PostToolUseFailure":
		// A command that exits with an error still shows its output.
		e.Event, e.Shown, e.Failed = api.HookAfter, p.Error, p.Input.Command == ""
	}
	return e
}

func (p *claudePayload) files() []api.HookFile {
	in := p.Input
	switch p.Tool {
	case "Read":
		return p.Dir.file(in.File, api.ReadFile)
	case "Write":
		return p.Dir.file(in.File, api.WriteFile)
	case "NotebookEdit":
		return p.Dir.file(in.Notebook, api.EditFile)
	case "Edit", "MultiEdit":
		if len(in.Edits) > 0 {
			in.Old = in.Edits[0].Old
		}
		return p.Dir.file(in.File, replacing(in.Old))
	}
	return nil
}

func (p *claudePayload) result(e *api.HookEvent) {
	var r claudeResponse
	// A response of another shape shows nothing, and still ends the call.
	_ = json.Unmarshal(p.Response, &r)
	switch {
	case p.Tool == "Read" && (r.Type == "image" || r.Type == "pdf" || r.Type == "notebook" && r.File.Part == nil):
		e.Loaded = []api.Path{p.Dir.path(p.Input.File)}
	case r.Persisted != "":
		e.Shown = shown.Head(r.Stdout, claudePreview)
	case r.Stderr != "":
		e.Shown = r.Stdout + "\n" + r.Stderr
	default:
		e.Shown = cmp.Or(r.File.Content, r.Stdout, r.Task.Output)
		// The empty line after the last newline counts, and is shown with its number.
		e.AtEnd = r.File.Total > 0 && r.File.First+r.File.Lines > r.File.Total
	}
}

// mentions lists the files that @PATH brings in whole. With #L1-9 it names no file.
func (p *claudePayload) mentions() (files []api.Path) {
	// A prompt in tags is the program's own, such as a task's report.
	if !strings.Contains(p.Prompt, "@") || strings.HasPrefix(p.Prompt, "<") {
		return nil
	}
	for _, match := range regexp.MustCompile(`(?:^|\s)@(?:"([^"]+)"|(\S+)\b)`).FindAllStringSubmatch(p.Prompt, -1) {
		path := p.Dir.path(match[1] + match[2])
		if n, ok := size(path); ok && n <= claudeMention {
			files = append(files, path)
		}
	}
	return files
}
