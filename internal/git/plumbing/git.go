package plumbing

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"guardfs/containment"
)

// Git is a way to run git.
type Git struct {
	dir   string
	env   []string
	flags []string
	umask uint32
}

// ID names an object. "" is none.
type ID string

// Short returns its start, for a message.
func (id ID) Short() string { return string(id[:min(len(id), 8)]) }

// located are the variables that would send git to another repository.
var located = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE",
}

// For returns the git of a process, but none that lies in the workspace.
func For(pid int, umask uint32, workspace string) Git {
	env := os.Environ()
	if theirs, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ"); err == nil && len(theirs) > 0 {
		env = strings.Split(strings.TrimSuffix(string(theirs), "\x00"), "\x00")
	}
	g := Git{dir: workspace, umask: umask}
	for _, variable := range env {
		if name, value, _ := strings.Cut(variable, "="); name == "PATH" {
			g.env = append(g.env, "PATH="+strings.Join(containment.SearchPath(value, workspace), ":"))
		} else if !slices.Contains(located, name) {
			g.env = append(g.env, variable)
		}
	}
	return g.With("GIT_NO_REPLACE_OBJECTS=1", "GIT_TERMINAL_PROMPT=0", "GIT_LITERAL_PATHSPECS=1").
		Set("core.hooksPath=/dev/null", "core.fsmonitor=false", "merge.renormalize=false")
}

// In returns git as it runs in another directory.
func (g Git) In(dir string) Git {
	g.dir = dir
	return g
}

// With returns git with more variables.
func (g Git) With(variables ...string) Git {
	g.env = slices.Concat(g.env, variables)
	return g
}

// Set returns git with more settings, each as KEY=VALUE.
func (g Git) Set(settings ...string) Git {
	for _, setting := range settings {
		g.flags = append(slices.Clip(g.flags), "-c", setting)
	}
	return g
}

// command goes through the shell, which alone can give one child a umask.
func (g Git) command(args ...string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", slices.Concat([]string{"-c", fmt.Sprintf(`umask %o; exec git "$@"`, g.umask), "sh"}, g.flags, args)...)
	cmd.Dir, cmd.Env = g.dir, g.env
	return cmd
}

// Failure is a git that did not succeed.
type Failure struct {
	Verb, Said string
	Status     int
}

func (f *Failure) Error() string {
	const notFound = 127
	if f.Status == notFound {
		return "git is not on the PATH. Install it"
	}
	return fmt.Sprintf("git %s failed: %s", f.Verb, strconv.Quote(strings.TrimSpace(f.Said)))
}

func failure(err error, verb string, said *bytes.Buffer) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &Failure{verb, said.String(), exit.ExitCode()}
	}
	return err
}

// Exited reports whether err is a git's that ended with that status.
func Exited(err error, status int) bool {
	f, ok := errors.AsType[*Failure](err)
	return ok && f.Status == status
}

// Pipe runs git from one stream to another.
func (g Git) Pipe(in io.Reader, out io.Writer, args ...string) error {
	cmd := g.command(args...)
	var said bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, &said
	return failure(cmd.Run(), args[0], &said)
}

// Feed returns what git prints for that input, without the last newline.
func (g Git) Feed(input string, args ...string) (string, error) {
	var out strings.Builder
	err := g.Pipe(strings.NewReader(input), &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// Ask is Feed with no input.
func (g Git) Ask(args ...string) (string, error) { return g.Feed("", args...) }

// Query is Ask for a command whose status 1 means that there is no such thing.
func (g Git) Query(args ...string) (answer string, found bool, err error) {
	if answer, err = g.Ask(args...); Exited(err, 1) {
		return "", false, nil
	}
	return answer, err == nil, err
}

// Branch returns the ref that HEAD names, or "" if it is detached.
func (g Git) Branch() (string, error) {
	name, _, err := g.Query("symbolic-ref", "-q", "HEAD")
	return name, err
}

// Resolve returns what a revision stands for, or "".
func (g Git) Resolve(revision string) (ID, error) {
	id, _, err := g.Query("rev-parse", "-q", "--verify", revision)
	return ID(id), err
}

// Fields splits an answer that was asked for with -z.
func Fields(answer string) []string {
	if answer == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(answer, "\x00"), "\x00")
}
