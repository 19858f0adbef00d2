package confine

import (
	"os"
	"strings"
	"testing"

	"guardfs/containment/sandbox"
	"guardfs/internal/api"
)

func TestExplain(t *testing.T) {
	top := t.TempDir()
	for _, dir := range []string{"/ws", "/out side", "/go"} {
		if err := os.Mkdir(top+dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	view := sandbox.View{Backend: sandbox.Namespaces, Zones: map[sandbox.Zone][]api.Path{sandbox.ZoneWritable: {api.Path(top + "/ws")}}}
	for output, flag := range map[string]string{
		"go: mkdir TOP/go/bin: read-only file system":                                       "TOP/go",
		"fatal: could not create leading directories of '../x/.git': Read-only file system": "TOP/x",
		"/bin/sh: 1: cannot create TOP/go/f: Read-only file system":                         "TOP/go",
		"mkdir: cannot create directory ‘TOP/out side/d’: Read-only file system":            "'TOP/out side'",
		"Error: EROFS: read-only file system, rename 'TOP/ws/a' -> 'TOP/go/b'":              "TOP/go",
		"OSError: [Errno 30] Read-only file system: 'TOP/go/a'\ntouch: TOP/go/b: EROFS":     "TOP/go",
		"/bin/sh: 1: cannot create .envrc: Read-only file system":                           "",
		"bash: TOP/ws/.envrc: Read-only file system":                                        "",
		"cat: TOP/go/f: Permission denied":                                                  "",
		"TOP/go/f is on\na read-only file system":                                           "",
	} {
		lines := Explain(strings.ReplaceAll(output, "TOP", top), top+"/ws", view)
		want := "--writable " + strings.ReplaceAll(flag, "TOP", top) + ","
		if flag == "" && lines != nil || flag != "" && (len(lines) != 1 || !strings.Contains(lines[0], want)) {
			t.Errorf("%s: want %q, got %q", output, flag, lines)
		}
	}
	for path, want := range map[string]string{"/go/bin/tool": "write, create " + top + "/go/bin outside the run, and start", "/go/tool": "write, start"} {
		if got := Why(view.At(top + path)).Message; !strings.Contains(got, want) {
			t.Errorf("%s: want %q in %q", path, want, got)
		}
	}
	view.Backend = sandbox.Landlock
	if lines := Explain("touch: cannot touch '../go/f': Permission denied", top+"/ws", view); len(lines) != 1 {
		t.Errorf("under Landlock: got %q", lines)
	}
}
