package adapter

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"guardfs/internal/api"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// relay returns the event that a payload sends, if any, and the reply to that answer.
func relay(t *testing.T, agent, payload string, answer api.HookAnswer) (sent api.HookEvent, printed string) {
	t.Helper()
	var out strings.Builder
	check(t, Relay(agent, strings.NewReader(payload), &out, func(e api.HookEvent) (api.HookAnswer, error) {
		if !e.FromChild {
			t.Error("the event claims to come from the agent itself")
		}
		sent, sent.FromChild = e, false
		return answer, nil
	}))
	return sent, strings.TrimSpace(out.String())
}

// translation is the fields of a payload and of its event. Both have "/w" for the workspace.
type translation struct{ payload, event string }

func translates(t *testing.T, agent, dir string, cases []translation) {
	t.Helper()
	for _, c := range cases {
		inDir := strings.NewReplacer("/w/", dir+"/", `"/w"`, quoted(dir)).Replace
		got, printed := relay(t, agent, inDir(`{"cwd": "/w", "directory": "/w", "session_id": `+quoted(dir)+", "+c.payload+"}"), api.HookAnswer{})
		var want api.HookEvent
		check(t, json.Unmarshal([]byte(inDir("{"+c.event+"}")), &want))
		if agent != "opencode" && (want.Event == api.HookStart || want.Event == api.HookPrompt) {
			want.Conversation = dir
		}
		if agent == "gemini" {
			got.Call = ""
		}
		if !reflect.DeepEqual(got, want) || printed != "" {
			t.Errorf("%.300s\n got %.300v, and printed %q\nwant %.300v", c.payload, got, printed, want)
		}
	}
}

func quoted(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

func files(pairs ...string) string {
	var list []string
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, `{"action": "`+pairs[i]+`", "path": "`+pairs[i+1]+`"}`)
	}
	return `"event": "before", "files": [` + strings.Join(list, ", ") + "]"
}

// workspace makes a directory with files of these sizes.
func workspace(t *testing.T, sizes map[string]int) string {
	dir := t.TempDir()
	for name, n := range sizes {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, name), make([]byte, n), 0o600))
	}
	return dir
}

func TestReplies(t *testing.T) {
	refusal, notice := api.HookAnswer{Refusal: "no"}, api.HookAnswer{Notice: "news"}
	const denied = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"no"}}`
	for _, c := range []struct {
		agent, payload string
		answer         api.HookAnswer
		want           string
	}{
		{"claude", `{"hook_event_name": "PreToolUse"}`, refusal, denied},
		{"codex", `{"hook_event_name": "PreToolUse"}`, refusal, denied},
		{"codex", `{"hook_event_name": "PermissionRequest"}`, refusal, `{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"deny","message":"no"}}}`},
		{"claude", `{"hook_event_name": "PostToolUseFailure"}`, notice, `{"hookSpecificOutput":{"hookEventName":"PostToolUseFailure","additionalContext":"news"}}`},
		{"gemini", `{"hook_event_name": "BeforeTool"}`, refusal, `{"decision":"deny","reason":"no"}`},
		{"gemini", `{"hook_event_name": "AfterTool"}`, notice, `{"hookSpecificOutput":{"hookEventName":"AfterTool","additionalContext":"news"}}`},
		{"gemini", `{"hook_event_name": "AfterTool", "tool_response": {"error": {"message": "failed"}}}`, notice, `{"decision":"deny","reason":"failed\n\nnews"}`},
		{"opencode", `{"event": "before"}`, refusal, `{"decision":"deny","reason":"no"}`},
		{"opencode", `{"event": "after"}`, notice, `{"reason":"news"}`},
	} {
		if _, got := relay(t, c.agent, c.payload, c.answer); got != c.want {
			t.Errorf("%s %s:\n got %s\nwant %s", c.agent, c.payload, got, c.want)
		}
	}
}

func TestAFailurePrintsNothing(t *testing.T) {
	for _, c := range [][2]string{{"other", "{}"}, {"claude", ""}, {"claude", "[1"}, {"claude", `{"hook_event_name": "PreToolUse"}`}} {
		var out strings.Builder
		err := Relay(c[0], strings.NewReader(c[1]), &out, func(api.HookEvent) (api.HookAnswer, error) {
			return api.HookAnswer{Refusal: "half read"}, errors.New("the daemon left")
		})
		if err == nil || out.Len() > 0 {
			t.Errorf("%q gave %v and printed %q", c, err, out.String())
		}
	}
}

func TestShownIsBounded(t *testing.T) {
	got, _ := relay(t, "opencode", `{"event": "after", "output": `+quoted(strings.Repeat("ab\n", api.MaxShown/2))+"}", api.HookAnswer{})
	if len(got.Shown) != api.MaxShown/3*3 {
		t.Errorf("%d bytes were sent", len(got.Shown))
	}
}
