package adapter

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"guardfs/internal/api"
	"guardfs/internal/hooks/shown"
)

const (
	geminiTools = "^(read_file|read_many_files|write_file|replace|run_shell_command|read_background_output|invoke_agent)$"
	// After the hook, a command's output is cut to its first 8,000 and last 32,000
	// characters, and any result to 64 KiB. These leave room for a notice.
	geminiHead, geminiTail, geminiResult = 7_900, 31_000, 63 << 10
	// geminiStatus bounds the lines that say which window of a file follows.
	geminiStatus = 256
)

// installGemini supplies an extension. System settings would have to be root's.
func installGemini(s *Setup) error {
	home := cmp.Or(os.Getenv("GEMINI_CLI_HOME"), os.Getenv("HOME"))
	if !filepath.IsAbs(home) {
		return fmt.Errorf("the home %q is not an absolute path: set HOME", home)
	}
	s.Mounts[filepath.Join(home, ".gemini/extensions/guardfs")] = s.path("")
	return s.writePlugin("gemini-extension.json", handler{Name: "guardfs", Command: s.script(), Timeout: timeout.Milliseconds()}.on(map[string]string{
		"SessionStart": "", "BeforeAgent": "", "BeforeTool": geminiTools, "AfterTool": geminiTools,
	}))
}

type geminiPayload struct {
	common
	Transcript string      `json:"transcript_path"`
	Input      geminiInput `json:"tool_input"`
	Response   struct {
		Content json.RawMessage `json:"llmContent"`
		Error   *struct {
			Message string `json:"message"`
		} `json:"error"`
	} `json:"tool_response"`
}

type geminiInput struct {
	geminiTarget
	geminiTexts
}

type geminiTexts struct {
	Content string `json:"content"`
	Old     string `json:"old_string"`
	New     string `json:"new_string"`
}

// geminiTarget is the part of a call's input that the user cannot amend at a prompt.
type geminiTarget struct {
	File    string          `json:"file_path"`
	Start   json.RawMessage `json:"start_line"`
	End     json.RawMessage `json:"end_line"`
	Command string          `json:"command"`
	Task    string          `json:"prompt"`
}

type geminiPart struct {
	Text   string    `json:"text"`
	Inline *struct{} `json:"inlineData"`
}

func (p *geminiPayload) event() (e api.HookEvent) {
	running := subagentsOf(p.Session)
	switch {
	case p.Event == "SessionStart":
		// It reads them again for a conversation that goes on.
		return api.HookEvent{Event: api.HookStart, Loaded: p.instructions()}
	case p.Event == "BeforeAgent":
		running.clear()
		return api.HookEvent{Event: api.HookPrompt, Loaded: p.mentions()}
	case p.Event == "BeforeTool" && p.Tool == "invoke_agent":
		running.add(p.call())
	case p.Event == "AfterTool" && p.Tool == "invoke_agent":
		if running.remove(p.call()) {
			return api.HookEvent{Event: api.HookEnd}
		}
	case p.Event == "BeforeTool":
		e = api.HookEvent{Event: api.HookBefore, Call: p.call(), Files: p.files(), Command: p.Input.Command}
		e.Observer, e.Several = running.observer(p)
	case p.Event == "AfterTool":
		e = api.HookEvent{Event: api.HookAfter, Call: p.call()}
		e.Observer, e.Several = running.observer(p)
		p.result(&e)
	}
	return e
}

// call stands in for an id, which the payload lacks.
func (p *geminiPayload) call() string { return geminiCallID(p.Tool, p.Input) }

func geminiCallID(tool string, input geminiInput) string {
	return fmt.Sprintf("%s-%.8x", tool, sha256.Sum256(fmt.Appendf(nil, "%q", input.geminiTarget)))
}

func (p *geminiPayload) files() []api.HookFile {
	switch p.Tool {
	case "read_file":
		return p.Dir.file(p.Input.File, api.ReadFile)
	case "write_file":
		return p.Dir.file(p.Input.File, api.WriteFile)
	case "replace":
		return p.Dir.file(p.Input.File, replacing(p.Input.Old))
	}
	return nil
}

func (p *geminiPayload) result(e *api.HookEvent) {
	if failure := p.Response.Error; failure != nil {
		e.Failed = p.Input.Command == ""
		return
	}
	// The content is a string or a part, or a list of those.
	var items []json.RawMessage
	if json.Unmarshal(p.Response.Content, &items) != nil {
		items = []json.RawMessage{p.Response.Content}
	}
	var texts []string
	for _, item := range items {
		var part geminiPart
		if json.Unmarshal(item, &part.Text) != nil && json.Unmarshal(item, &part) == nil && part.Inline != nil && p.Tool == "read_file" {
			e.Loaded = append(e.Loaded, p.Dir.path(p.Input.File))
		}
		texts = append(texts, part.Text)
	}
	text := strings.Join(texts, "\n")
	if p.Tool == "run_shell_command" {
		if len(text) > geminiHead+geminiTail {
			text = shown.Head(text, geminiHead) + "...\n" + shown.Tail(text, geminiTail)
		}
		// The label shares a line with the output's first.
		e.Shown = strings.Replace(text, "Output: ", "Output:\n", 1)
		return
	}
	if p.Tool == "read_file" && strings.HasPrefix(text, "Cannot display content of ") {
		e.Failed = true
		return
	}
	e.Shown = shown.Head(text, geminiResult)
	if status := between(shown.Head(text, geminiStatus), "Status: Showing lines ", " total lines."); len(status) > 0 && e.Shown == text {
		var first, last, total int
		_, err := fmt.Sscanf(status[0], "%d-%d of %d", &first, &last, &total)
		e.AtEnd = err == nil && last >= total
	}
	// A file tool brings along the instructions of the directories that it enters.
	if _, found, ok := strings.Cut(e.Shown, "\n--- Newly Discovered Project Context ---\n"); ok {
		for _, name := range between(found, "--- End of Context from: ", " ---") {
			e.Loaded = append(e.Loaded, p.Dir.path(name))
		}
	}
}

func (p *geminiPayload) instructions() (files []api.Path) {
	for _, dir := range p.Dir.fromRoot() {
		if _, ok := size(dir.path("GEMINI.md")); ok {
			files = append(files, dir.path("GEMINI.md"))
		}
	}
	return files
}

// mentions lists the files whose whole text follows the user's words.
func (p *geminiPayload) mentions() (files []api.Path) {
	_, inlined, _ := strings.Cut(p.Prompt, "\n--- Content from referenced files ---")
	for _, section := range strings.Split(inlined, "\nContent from @")[1:] {
		name, text, _ := strings.Cut(section, ":\n")
		if n, ok := size(p.Dir.path(name)); ok && n <= len(text) && !strings.HasPrefix(text, "[WARNING: This file was truncated") {
			files = append(files, p.Dir.path(name))
		}
	}
	return files
}

func (p *geminiPayload) reply(answer api.HookAnswer) reply {
	switch {
	case answer.Refusal != "":
		return reply{Decision: deny, Reason: answer.Refusal}
	case p.Response.Error != nil:
		// Context is dropped from a failure, but its message can be replaced.
		return reply{Decision: deny, Reason: p.Response.Error.Message + "\n\n" + answer.Notice}
	}
	return p.common.reply(answer)
}
