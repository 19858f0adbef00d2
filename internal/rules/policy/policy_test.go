package policy

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/gitrepo/gittest"
)

const (
	user      = ".config/guardfs/policy.toml"
	workspace = "work/" + WorkspaceFile
)

// setUp returns a home that holds the workspace "work" and is not writable.
func setUp(t testing.TB) (gittest.Dir, Sources) {
	home := gittest.Home(t)
	home.Sub("work/src")
	home.Sub("cache")
	t.Setenv("TMPDIR", home.Sub("tmp").Path)
	home.Write(user, "containment.temp = ['!*', '$TMPDIR']\n")
	return home, Sources{Workspace: home.At("work")}
}

func load(t testing.TB, src Sources) Policy {
	t.Helper()
	p, err := Load(src)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func refused(t *testing.T, src Sources, parts ...string) {
	t.Helper()
	_, err := Load(src)
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.ContainsAny(err.Error(), "\n\x1b") {
			t.Errorf("got %v, want one line with %q", err, part)
		}
	}
}

func TestDefaults(t *testing.T) {
	home, src := setUp(t)
	home.Write(user, "")
	tmp, err := filepath.EvalSymlinks("/tmp")
	home.Must(err)
	p := load(t, src)
	if p.Gate.Mode != gate.Enforce || !slices.Equal(p.WritableRoots(), []string{tmp, home.At("tmp")}) {
		t.Errorf("got %+v", p)
	}
	for _, value := range []string{"", "/absent", "src"} {
		t.Setenv("TMPDIR", value)
		if got := load(t, src).WritableRoots(); !slices.Equal(got, []string{tmp}) {
			t.Errorf("TMPDIR=%q: got %q", value, got)
		}
	}
	src.Mode = containment.ReadOnly
	if got := load(t, src).WritableRoots(); len(got) > 0 {
		t.Errorf("read-only: got %q", got)
	}
}

func TestLayers(t *testing.T) {
	home, src := setUp(t)
	home.Write(user, "[gate]\nmode = 'off'\nexempt = ['mine', '!*.snap']\nviewers = ['grep', 'a-very-long-program-name']\n"+
		"[containment]\nwritable = ['~/cache', '${HOME}/tmp']\n")
	home.Write(workspace, "gate = { mode = 'enforce', exempt = ['theirs', 'also', '!*.snap'], always = ['!*', 'only'] }\n")
	home.Write("file", "gate.mode = 'warn'\ngate.exempt = ['!also']\ncontainment.writable = ['!~/tmp', 'src']\n")
	src.File, src.Writable = home.At("file"), []string{home.Sub("$flag").Path}
	p := load(t, src)
	for entry, want := range map[string]bool{"*.golden": true, "mine": true, "theirs": true, "*.snap": false, "also": false} {
		if slices.Contains(p.Gate.Exempt, entry) != want {
			t.Errorf("exempt has %q: want %v", entry, want)
		}
	}
	if p.Gate.Mode != gate.Warn || !slices.Equal(p.Gate.Always, []string{"only"}) ||
		slices.Contains(p.Gate.Searchers, "grep") || !slices.Contains(p.Gate.Viewers, "a-very-long-pro") ||
		!slices.Equal(p.Containment.Writable, []string{home.At("cache"), home.At("work/src"), home.At("$flag")}) {
		t.Errorf("got %+v", p)
	}
	src.Gate = gate.Off
	if p = load(t, src); p.Gate.Mode != gate.Off {
		t.Errorf("the flag lost to %s", p.Gate.Mode)
	}

	text, err := p.TOML()
	home.Must(err)
	home.Write("file", string(text))
	home.Write(user, "gate.scratch = ['other']\n")
	if again := load(t, Sources{Workspace: src.Workspace, File: src.File}); !reflect.DeepEqual(again, p) {
		t.Errorf("TOML loads back as\n%+v\nnot\n%+v", again, p)
	}
	text, err = json.Marshal(p)
	home.Must(err)
	var sent Policy
	home.Must(json.Unmarshal(text, &sent))
	if !reflect.DeepEqual(sent, p) || sent.Validate() != nil {
		t.Errorf("JSON loads back as %+v", sent)
	}
}

func TestErrors(t *testing.T) {
	home, src := setUp(t)
	src.File = home.At("p.toml")
	refused(t, src, "p.toml", "no such file")
	for text, want := range map[string]string{
		"[gate]\n\nexmept = []":                         `:3: unknown key "gate.exmept": did you mean gate.exempt?`,
		"[gate]\nwritable = []":                         "did you mean containment.writable?",
		"[containment]\nwriteable = []":                 "did you mean containment.writable?",
		"\n[gates]":                                     `:2: unknown table "gates": did you mean [gate]?`,
		"[[gate]]":                                      "write [gate]",
		"gate = 'off'":                                  "gate is a table",
		"\"\\u001b[2J\" = 1":                            "unknown key",
		"[gate]\nmode = false":                          ":2: gate.mode must be a string",
		"[gate]\nmode = 'strict'":                       `:2: gate.mode: unknown gate mode "strict": use enforce`,
		"[gate]\nmode = off":                            ":2: not valid TOML",
		"[gate]\nmode = “off”":                          ":2: curly quotes",
		"[gate]\nmode\u00a0= 'off'":                     ":2: this line has a no-break",
		"# caf\xe9":                                     "save the file as UTF-8",
		"[gate]\nmode = 'off'\nmode = 'off'":            ":3: gate.mode is set twice",
		"[gate]\nexempt = '*.x'":                        ":2: gate.exempt must be a list",
		"[gate]\nexempt = [1]":                          ":2: gate.exempt must be a list",
		"[gate]\nexempt = [\n'ok',\n'[a']":              `:4: gate.exempt: bad pattern "[a"`,
		"[gate]\nexempt = [\n'ok',":                     ":3: not valid TOML",
		"gate.exempt = ['../x']":                        "can match nothing",
		"gate.exempt = ['']":                            "is empty",
		"gate.exempt = ['{a,b}{a,b}{a,b}']":             "split it up",
		"gate.exempt = ['!*.snapp']":                    `did you mean "!*.snap"?`,
		"gate.viewers = ['/bin/cat']":                   "not a program name",
		"gate.searchers = ['*']":                        "not a program name",
		"containment.writable = ['~/absent']":           "does not exist",
		"containment.writable = ['~/p.toml']":           "not a directory",
		"containment.writable = ['$GUARDFS_UNSET/']":    "not set",
		"containment.writable = ['${}/']":               "broken variable",
		"containment.writable = ['~', '!~/cache']":      "part of the root",
		"gate.exempt = " + strings.Repeat("[", 100_000): ":1:",
	} {
		home.Write("p.toml", text)
		refused(t, src, "p.toml:", want)
	}
}

func TestWorkspaceCannotLoosen(t *testing.T) {
	home, src := setUp(t)
	home.Must(os.Symlink(home.At("cache"), home.At("work/out")))
	for text, want := range map[string]string{
		"gate.mode = 'warn'":                      "may not loosen the gate",
		"gate.viewers = ['python3']":              "may not add the viewer",
		"gate.viewers = ['*']":                    "may not add the viewer",
		"gate.searchers = ['!*']":                 "may not remove the searcher",
		"containment.mode = 'danger-full-access'": "may not widen",
		"containment.writable = ['~/cache']":      "may not make",
		"containment.writable = ['..']":           "may not make",
		"containment.temp = ['~']":                "may not make",
		"containment.writable = ['out']":          "through a symlink",
	} {
		home.Write(workspace, "\n"+text)
		refused(t, src, WorkspaceFile+":2:", want)
	}

	home.Write(workspace, "[containment]\nmode = 'read-only'\nwritable = ['src']\n[gate]\nviewers = ['!sed']\nsearchers = ['cat']")
	if got := load(t, src).WritableRoots(); !slices.Equal(got, []string{home.At("work/src")}) {
		t.Errorf("narrowed to %q", got)
	}
	src.Mode = containment.ReadOnly
	if got := load(t, src).WritableRoots(); len(got) > 0 {
		t.Errorf("the workspace opened %q under --mode read-only", got)
	}
	home.Write(user, "containment.mode = 'read-only'")
	refused(t, src, "may not make")

	home.Write(user, "containment.mode = 'danger-full-access'")
	home.Write(workspace, "containment.writable = ['/']\ncontainment.temp = ['/']")
	src.Mode = containment.WorkspaceWrite
	if got := load(t, src).WritableRoots(); slices.Contains(got, "/") {
		t.Errorf("the workspace opened %q under --mode workspace-write", got)
	}
}

func TestPrintedPolicyServesAsWorkspaceFile(t *testing.T) {
	home, src := setUp(t)
	p := load(t, src)
	text, err := p.TOML()
	home.Must(err)
	home.Write(workspace, string(text))
	if again := load(t, src); !reflect.DeepEqual(again, p) {
		t.Errorf("got %+v", again)
	}
}

func TestOddWorkspaceFiles(t *testing.T) {
	home, src := setUp(t)
	path := home.At(workspace)
	home.Write("secret", "private = 1")
	for want, plant := range map[string]func() error{
		"not a regular file": func() error { return syscall.Mkfifo(path, 0o644) },
		"is a symlink":       func() error { return os.Symlink("../secret", path) },
		"over the limit":     func() error { home.Write(workspace, ""); return os.Truncate(path, 1<<36) },
	} {
		home.Must(plant())
		refused(t, src, WorkspaceFile, want)
		home.Must(os.Remove(path))
	}
	home.Must(os.Symlink("src/policy", path))
	const text = "[gate]\r\nexempt = ['é']\r\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	home.Must(err)
	for _, saved := range []string{text, "\ufeff" + text, wide} {
		home.Write("work/src/policy", saved)
		if !slices.Contains(load(t, src).Gate.Exempt, "é") {
			t.Errorf("misread %q", saved)
		}
	}
}

func TestValidate(t *testing.T) {
	_, src := setUp(t)
	for name, spoil := range map[string]func(*Policy){
		"gate.mode":            func(p *Policy) { p.Gate.Mode = "" },
		"gate.always":          func(p *Policy) { p.Gate.Always = []string{"["} },
		"containment.mode":     func(p *Policy) { p.Containment.Mode = "all" },
		"containment.writable": func(p *Policy) { p.Containment.Writable = []string{"/a/../b"} },
		"containment.temp":     func(p *Policy) { p.Containment.Temp = []string{"."} },
	} {
		p := load(t, src)
		spoil(&p)
		if err := p.Validate(); err == nil || !strings.HasPrefix(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct{ pattern, yes, no string }{
		{"name", "name a/name name/x a/name/b/c", "names a.name"},
		{"name/", "name/x a/name/x", "name"},
		{"*.ext", "a.ext .ext d/a.ext", "a.ext/x a.exts"},
		{"out*/", "out1/x a/out/x", "out1"},
		{"/top", "top top/x", "a/top"},
		{"./top/", "top/x", "a/top/x"},
		{"docs/*.html", "docs/a.html", "docs/a/b.html x/docs/a.html"},
		{"docs/**/*.{png,jpg}", "docs/a.png docs/a/b.jpg", "docs/a.gif"},
		{`\!a[0-9]`, "!a1", "a1"},
	} {
		for want, paths := range map[bool]string{true: c.yes, false: c.no} {
			for path := range strings.FieldsSeq(paths) {
				if _, got := Compile([]string{c.pattern}).File(path); got != want || checkPattern(c.pattern) != nil {
					t.Errorf("%s on %s: got %v", c.pattern, path, got)
				}
			}
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	_, src := setUp(b)
	for b.Loop() {
		load(b, src)
	}
}
