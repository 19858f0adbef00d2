package policy

import (
	"slices"
	"testing"
)

func TestWorkspaceCannotLoosenTheSandbox(t *testing.T) {
	home, src := setUp(t)
	src.Command = "/opt/bin/claude"
	home.Write(user, "sandbox.network = false\npreset.claude.root_nesting = false")
	for _, text := range []string{
		"sandbox.network = true", "sandbox.root_nesting = true", "sandbox.cache_mib = 9999",
		"sandbox.cache_disk_mib = 1", "sandbox.cache_disk_mib = 99999", "sandbox.cache_ignored_variables = ['GH_TOKEN']",
		"sandbox.hidden = ['!~/.ssh']", "sandbox.masked = ['!*']", "sandbox.redacted = ['!*']", "sandbox.secret_words = ['!*']",
		"sandbox.reveal = ['~/.ssh']", "sandbox.read_only = ['!*']", "sandbox.reserved = ['!*']", "sandbox.reserved = ['/tmp/x']",
		"sandbox.caches = ['/etc']", "sandbox.cache_variables = ['PATH=/usr']", "sandbox.state_dirs = ['~']",
		"sandbox.state_files = ['~/.profile']", "sandbox.state_keys = ['!*']",
		"sandbox.held = ['!*']", "sandbox.held = ['~/x']", "sandbox.held_variables = ['HOME=~']", "preset.make.state_dirs = ['~']",
	} {
		home.Write(workspace, text)
		refused(t, src, WorkspaceFile+":1:", "may not")
	}
	home.Write(workspace, "[sandbox]\nhidden = ['~/notes']\nstate_dirs = ['!*']\ncache_mib = 10")
	if box := load(t, src).Sandbox; !slices.Contains(box.Hidden, "~/notes") || len(box.StateDirs) > 0 || box.CacheMiB != 10 {
		t.Errorf("got %+v", box)
	}
}

func TestPresetChoice(t *testing.T) {
	home, src := setUp(t)
	home.Write(user, "[preset.mine]\nroot_nesting = true")
	for _, c := range []struct {
		command, preset string
		want            bool
	}{{"./codex", "", true}, {"mine", "", true}, {"make", "", false}, {"make", "codex", true}, {"codex", NoPreset, false}} {
		src.Command, src.Preset = c.command, c.preset
		if got := load(t, src).Sandbox.RootNesting; got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	src.Preset = "cladue"
	refused(t, src, "unknown preset", "claude")
}

func TestSandboxErrors(t *testing.T) {
	home, src := setUp(t)
	for text, want := range map[string]string{
		"sandbox.network = 'off'":      "true or false",
		"sandbox.cache_mib = '4G'":     "whole number",
		"sandbox.cache_mib = 0":        "out of range",
		"sandbox.hidden = ['.env']":    "start it with /",
		"sandbox.hidden = ['~/*.pem']": "wildcard",
		"sandbox.hidden = ['${A']":     "start it with /",
		"[preset.x]\nhiden = []":       "sandbox.hidden?",
	} {
		home.Write(user, text)
		refused(t, src, want)
	}
}

func TestLocations(t *testing.T) {
	t.Setenv("HOME", "/h")
	for _, c := range []struct {
		entry, value string
		want         []string
	}{
		{"$V/x", "", nil},
		{"$V", "relative", nil},
		{"${V:-~/d}/x/", "/a", []string{"/a/x/", "/h/d/x/"}},
		{"$V", "/a:/b", []string{"/a", "/b"}},
		{"$V", "unix:///a", []string{"/a"}},
		{"$V", "tcp://host:1", nil},
		{"$V", "unix:path=/a,guid=1", []string{"/a"}},
	} {
		t.Setenv("V", c.value)
		if got := new(Locations).Every(c.entry); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
