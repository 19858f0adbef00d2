package adapter

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"guardfs/internal/api"
)

const (
	openCodeSettings = "OPENCODE_CONFIG_CONTENT"
	openCodeMarker   = "GUARDFS_OBSERVER"
	npmRetries       = "npm_config_fetch_retries"
	openCodeEnd      = "\n\n(End of file - "
)

//go:embed opencode.js
var openCodePlugin string

// pluginSettings is the plugin's SETTINGS.
type pluginSettings struct {
	Command []string `json:"command"`
	Timeout int64    `json:"timeout"`
	Marker  string   `json:"marker"`
	Unset   []string `json:"unset,omitempty"`
}

func installOpenCode(s *Setup) error {
	merged, err := addOpenCodePlugin(os.Getenv(openCodeSettings), s.path("guardfs.js"))
	if err != nil {
		return fmt.Errorf("%s: %w: make it plain JSON", openCodeSettings, err)
	}
	settings := pluginSettings{Command: s.command(), Timeout: timeout.Milliseconds(), Marker: openCodeMarker}
	// Before it loads any plugin, OpenCode waits for a package that this one does
	// not need. Offline, npm would retry for over a minute.
	if os.Getenv(npmRetries) == "" {
		s.Env[npmRetries], settings.Unset = "0", []string{npmRetries}
	}
	text, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	s.Env[openCodeSettings] = merged
	return s.write("guardfs.js", fmt.Appendf(nil, "const SETTINGS = %s;\n%s", text, openCodePlugin))
}

// addOpenCodePlugin puts the plugin last, so that it sees what the others have
// made of a call and its result.
func addOpenCodePlugin(text, path string) (string, error) {
	settings := map[string]json.RawMessage{}
	if err := json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(text), "{}")), &settings); err != nil {
		return "", err
	} else if settings == nil {
		return "", errors.New("it is null")
	}
	var plugins []json.RawMessage
	if own, ok := settings["plugin"]; ok {
		if err := json.Unmarshal(own, &plugins); err != nil {
			return "", err
		}
	}
	// An outer run's plugin would report each call again.
	plugins = slices.DeleteFunc(plugins, func(plugin json.RawMessage) bool { return strings.Contains(string(plugin), DirPrefix) })
	// These hold only strings and JSON that has been parsed.
	ours, _ := json.Marshal((&url.URL{Scheme: "file", Path: path}).String())
	settings["plugin"], _ = json.Marshal(append(plugins, ours))
	merged, err := json.Marshal(settings)
	return string(merged), err
}

// openCodePayload is the plugin's Payload.
type openCodePayload struct {
	Event   api.HookKind `json:"event"`
	Dir     directory    `json:"directory"`
	Session string       `json:"session"`
	Child   bool         `json:"child"`
	Resumed bool         `json:"resumed"`
	Tool    string       `json:"tool"`
	Call    string       `json:"call"`
	Args    struct {
		File    string `json:"filePath"`
		Old     string `json:"oldString"`
		Patch   string `json:"patchText"`
		Command string `json:"command"`
	} `json:"args"`
	Output   string   `json:"output"`
	Failed   bool     `json:"failed"`
	Attached bool     `json:"attached"`
	Loaded   []string `json:"loaded"`
	Texts    []string `json:"texts"`
}

func (p *openCodePayload) event() api.HookEvent {
	e := api.HookEvent{Event: p.Event, Call: p.Call}
	if p.Child {
		e.Observer = p.Session
	}
	loaded := p.Loaded
	switch p.Event {
	case api.HookStart:
		loaded = between(strings.Join(p.Texts, "\n"), "Instructions from: ", "")
		loaded = slices.DeleteFunc(loaded, func(name string) bool { return !strings.HasPrefix(name, "/") })
	case api.HookPrompt:
		loaded = p.mentions()
	case api.HookBefore:
		if e.Files = p.files(); p.Tool == "bash" {
			e.Command, e.Marker = p.Args.Command, openCodeMarker+"="+p.Session
		}
	case api.HookAfter:
		e.Shown, e.Failed = p.Output, p.Failed && p.Tool != "bash"
		e.AtEnd = p.Tool == "read" && strings.Contains(p.Output, openCodeEnd)
		if p.Tool == "read" && p.Attached {
			loaded = append(loaded, p.Args.File)
		}
	case api.HookAsk, api.HookEnd:
	}
	for _, name := range loaded {
		e.Loaded = append(e.Loaded, p.Dir.path(name))
	}
	return e
}

func (p *openCodePayload) conversation() (id string, resumed bool) { return p.Session, p.Resumed }

func (p *openCodePayload) files() []api.HookFile {
	switch p.Tool {
	case "read":
		return p.Dir.file(p.Args.File, api.ReadFile)
	case "write":
		return p.Dir.file(p.Args.File, api.WriteFile)
	case "edit":
		return p.Dir.file(p.Args.File, replacing(p.Args.Old))
	case "apply_patch", "patch":
		return patchFiles(p.Dir, p.Args.Patch)
	}
	return nil
}

// mentions lists the files that the read tool has put in the prompt, uncut.
func (p *openCodePayload) mentions() (files []string) {
	for _, text := range p.Texts {
		name, content, _ := strings.Cut(text, "</path>\n<type>file</type>\n<content>\n")
		name, isRead := strings.CutPrefix(name, "<path>")
		if isRead && strings.HasPrefix(content, "1: ") && strings.Contains(content, openCodeEnd) && !strings.Contains(content, "... (line truncated to ") {
			files = append(files, name)
		}
	}
	return files
}

func (*openCodePayload) reply(answer api.HookAnswer) reply {
	if answer.Refusal != "" {
		return reply{Decision: deny, Reason: answer.Refusal}
	}
	return reply{Reason: answer.Notice}
}
