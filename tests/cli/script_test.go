package cli

import (
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	scripts := map[string]string{}
	for _, path := range paths {
		scripts[strings.TrimSuffix(filepath.Base(path), ".txtar")] = path
	}
	harness.Each(t, scripts, func(w *harness.World, path string) {
		s := &script{w: w, sessions: map[string]harness.Session{}}
		testscript.RunT(inline{w.T}, testscript.Params{
			Files:       []string{path},
			WorkdirRoot: w.Dir,
			Setup:       s.setup,
			Condition: func(name string) (bool, error) {
				if name != "root" {
					return false, fmt.Errorf("unknown condition %q", name)
				}
				return w.UID == 0, nil
			},
			Cmds: map[string]func(*testscript.TestScript, bool, []string){
				"guardfs": s.guardfs, "sh": s.sh, "in": s.in, "api": s.api,
				"status": s.status, "oneline": s.oneline, "json": s.json,
			},
		})
	})
}

// inline runs a script on the world's own goroutine, where it may end the test.
type inline struct{ *testing.T }

func (inline) Parallel()                              {}
func (inline) Verbose() bool                          { return testing.Verbose() }
func (t inline) Run(_ string, run func(testscript.T)) { run(t) }

// script is the state of one running script.
type script struct {
	w        *harness.World
	sessions map[string]harness.Session
	last     harness.Result
}

func (s *script) setup(env *testscript.Env) error {
	s.w.Sh("cp -r " + env.WorkDir + "/. .; rmdir .tmp").OK()
	env.Cd = s.w.Workspace
	env.Setenv("WORKSPACE", s.w.Workspace)
	env.Setenv("OUTSIDE", s.w.Outside)
	env.Setenv("HOME", s.w.Home)
	env.Setenv("TMPDIR", s.w.Temp)
	return nil
}

func (s *script) guardfs(ts *testscript.TestScript, negated bool, args []string) {
	s.run(ts, negated, s.w.Command("guardfs", args...))
}

func (s *script) sh(ts *testscript.TestScript, negated bool, args []string) {
	s.run(ts, negated, s.w.Command("bash", "-ec", args[0]))
}

func (s *script) api(ts *testscript.TestScript, negated bool, args []string) {
	curl := []string{"-sS", "--path-as-is", "--fail-with-body", "-w", "%{stderr}%{http_code}\n",
		"--unix-socket", s.w.Status().Socket, "http://guardfs" + args[0]}
	s.run(ts, negated, s.w.Command("curl", append(curl, args[1:]...)...))
}

func (s *script) in(ts *testscript.TestScript, negated bool, args []string) {
	name := args[0]
	if _, ok := s.sessions[name]; !ok {
		s.sessions[name] = s.w.Session("--session", name)
	}
	s.record(ts, negated, s.sessions[name].Sh(args[1]))
}

func (s *script) run(ts *testscript.TestScript, negated bool, cmd *exec.Cmd) {
	cmd.Dir = ts.MkAbs(".")
	s.record(ts, negated, s.w.Start(cmd).Wait())
}

func (s *script) record(ts *testscript.TestScript, negated bool, r harness.Result) {
	s.last = r
	_, err := io.WriteString(ts.Stdout(), r.Stdout)
	ts.Check(err)
	_, err = io.WriteString(ts.Stderr(), r.Stderr)
	ts.Check(err)
	if (r.Status != 0) != negated {
		ts.Fatalf("unexpected status %d", r.Status)
	}
}

func (s *script) status(ts *testscript.TestScript, negated bool, args []string) {
	if (strconv.Itoa(s.last.Status) == args[0]) == negated {
		ts.Fatalf("the status was %d", s.last.Status)
	}
}

func (s *script) oneline(ts *testscript.TestScript, _ bool, args []string) {
	line := regexp.MustCompile(`^guardfs: .*(` + args[0] + `).*\n$`)
	if s.last.Stdout != "" || !line.MatchString(s.last.Stderr) {
		ts.Fatalf("want nothing but one line that matches %s", line)
	}
}

func (s *script) json(ts *testscript.TestScript, _ bool, args []string) {
	jq := s.w.Command("jq", args[0])
	jq.Dir, jq.Stdin = "/", strings.NewReader(s.last.Stdout)
	if r := s.w.Start(jq).Wait(); r.Stdout != "true\n" {
		ts.Fatalf("jq printed %s%s", r.Stdout, r.Stderr)
	}
}
