package git

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"guardfs/tests/harness"
)

const (
	// old is what each small file holds at first.
	old = "old\n"
	// user is how guardfs names whoever works outside it.
	user = "outside guardfs"
)

// history makes these commits in the current directory, and ends on main:
//
//	first ─┬─ second   main   changes main.txt
//	       ├─ side     side   changes side.txt, adds only-side.txt
//	       └─ clash    clash  changes main.txt in another way
//
// shared.txt holds "line 1" to "line 20". By custom alice edits a.txt, bob
// b.txt, an earlier session e.txt, and the user u.txt.
const history = `mkdir dir
for f in a b e u main side dir/c dir/d; do echo old > $f.txt; done
printf 'line %d\n' {1..20} > shared.txt
git add -A; git commit -qm first
git switch -qc clash; echo clash > main.txt; git commit -qam clash
git switch -qc side main; echo side | tee side.txt > only-side.txt; git add -A; git commit -qm side
git switch -q main; echo main > main.txt; git commit -qam second
`

// layout says where the repository lies.
type layout struct {
	// create is a script that makes it, starting in the empty workspace. The
	// default is an ordinary repository.
	create string
	// top is its work tree, and cwd is where sessions start below that.
	top, cwd       string
	needsRecentGit bool
}

const initialize = "git init -q --template=\n"

var makeTemplate sync.Once

// template returns an ordinary repository to copy, which the first caller makes.
func template(w *harness.World) string {
	dir := harness.Shared("repository")
	makeTemplate.Do(func() { w.Sh("cd " + w.Mkdir(dir) + "\n" + initialize + history).OK() })
	return dir
}

// scene is a world with a repository. Its paths start at the top of that
// repository's work tree.
type scene struct {
	*harness.World
	top, cwd string
}

func newScene(w *harness.World, l layout) *scene {
	w.Helper()
	w.Setenv("GIT_EDITOR", "true")
	if l.create == "" {
		l.create = "cp -r " + template(w) + "/. .; git update-index --refresh"
	}
	w.Sh(l.create).OK()
	top := filepath.Join(w.Workspace, l.top)
	return &scene{World: w, top: top, cwd: filepath.Join(top, l.cwd)}
}

// start starts a run of the named session.
func (s *scene) start(name string, flags ...string) harness.Session {
	s.Helper()
	session := s.Session(append([]string{"--session", name}, flags...)...)
	session.Eval(fmt.Sprintf("cd %s; export TOP=%s GIT_COMMITTER_NAME=%s", harness.Quote(s.cwd), harness.Quote(s.top), name)).OK()
	return session
}

// pair starts alice and bob.
func (s *scene) pair() (alice, bob harness.Session) {
	s.Helper()
	return s.start("alice"), s.start("bob")
}

// once runs a script in a run of the named session, which then ends.
func (s *scene) once(name, script string) harness.Result {
	s.Helper()
	return s.Guardfs("run", "--session", name, "--", "bash", "-ec", script)
}

// outside runs a script that must succeed as the user, and returns its output.
func (s *scene) outside(script string) string {
	s.Helper()
	return s.Sh("cd " + harness.Quote(s.top) + "\n" + script).OK().Stdout
}

func (s *scene) path(name string) string { return filepath.Join(s.top, name) }

func (s *scene) holds(name, want string) {
	s.Helper()
	s.Holds(s.path(name), want)
}

// shows ends the test unless a script prints exactly these lines outside.
func (s *scene) shows(script string, lines ...string) {
	s.Helper()
	if got, want := strings.TrimSuffix(s.outside(script), "\n"), strings.Join(lines, "\n"); got != want {
		s.Fatalf("%s prints:\n%s\nwant:\n%s", script, got, want)
	}
}

// committed ends the test unless the last commit changed exactly these files.
func (s *scene) committed(names ...string) {
	s.Helper()
	s.shows("git show --format= --name-only --no-renames", names...)
}

// dirty ends the test unless `git status` prints exactly these lines.
func (s *scene) dirty(lines ...string) {
	s.Helper()
	s.shows("git --no-optional-locks status --porcelain --no-renames -uall", lines...)
}

// hook installs a git hook, as the user.
func (s *scene) hook(name, script string) {
	s.Helper()
	s.Write(s.path(".git/hooks/"+name), "#!/bin/bash -e\n"+script+"\n")
	s.outside("chmod +x .git/hooks/" + name)
}

// edit is a script that reads a file and appends a line.
func edit(name, line string) string { return fmt.Sprintf("cat %[1]s; echo %s >> %[1]s\n", name, line) }

// editLine is a script that reads shared.txt and turns "line N" into "WHO N".
func editLine(n int, who string) string {
	return fmt.Sprintf("cat shared.txt; sed -i 's/^line %[1]d\\b/%s %[1]d/' shared.txt\n", n, who)
}

// shared is the content of shared.txt after editLine for each of these lines.
func shared(edits map[int]string) string {
	var text strings.Builder
	for n := 1; n <= 20; n++ {
		fmt.Fprintln(&text, cmp.Or(edits[n], "line"), n)
	}
	return text.String()
}
