package adapter

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

func TestTheUsersPluginsStay(t *testing.T) {
	t.Setenv(claudePlugins, "/mine:/run/"+DirPrefix+"1/claude")
	t.Setenv(openCodeSettings, `{"model": "m", "plugin": [["mine", {"n": 12345678901234567890}], "file:///run/`+DirPrefix+`1/a.js"]}`)
	s := Setup{Dir: t.TempDir(), Program: "/bin/guardfs"}
	check(t, s.Install("claude"))
	check(t, s.Install("opencode"))
	for name, want := range map[string]string{
		claudePlugins:    "/mine:" + s.Dir + "/claude",
		openCodeSettings: `{"model":"m","plugin":[["mine",{"n":12345678901234567890}],"file://` + s.Dir + `/opencode/guardfs.js"]}`,
	} {
		if s.Env[name] != want {
			t.Errorf("%s is %s, want %s", name, s.Env[name], want)
		}
	}
}

func TestSettingsThatCannotBeMergedAreLeftAlone(t *testing.T) {
	for _, text := range []string{"null", "[]", "{", `{"plugin": 1}`} {
		t.Setenv(openCodeSettings, text)
		s := Setup{Dir: t.TempDir()}
		if err := s.Install("opencode"); err == nil || len(s.Env) > 0 {
			t.Errorf("%s gave %v and set %v", text, err, s.Env)
		}
	}
	if _, err := addCodexHooks([]byte("[hooks"), "ours"); err == nil {
		t.Error("broken settings were replaced")
	}
}

func TestCodexSettingsAreKept(t *testing.T) {
	text := []byte("model = 'm'\nhooks.PreToolUse = [{hooks = [{type = 'command', command = 'theirs'}]}]\n")
	// The second time stands for a run inside a run.
	for range 2 {
		var err error
		text, err = addCodexHooks(text, (&Setup{Program: "/bin/guardfs", Arguments: []string{"/s"}, agent: "codex"}).script())
		check(t, err)
	}
	var settings struct {
		Model string
		Hooks map[string][]group
	}
	check(t, toml.Unmarshal(text, &settings))
	var commands []string
	for _, g := range settings.Hooks["PreToolUse"] {
		commands = append(commands, g.Hooks[0].Command)
	}
	if settings.Model != "m" || !slices.Equal(commands, []string{"theirs", "'/bin/guardfs' 'hook' 'codex' '/s'"}) {
		t.Errorf("got:\n%s", text)
	}
}

func TestScriptIsQuoted(t *testing.T) {
	s := Setup{Program: "echo", Arguments: []string{`/it's  $HOME "x"`}, agent: "codex"}
	out, err := exec.Command("sh", "-c", s.script()).Output()
	if got := strings.TrimSpace(string(out)); err != nil || got != "hook codex "+s.Arguments[0] {
		t.Errorf("got %q, %v", got, err)
	}
}
