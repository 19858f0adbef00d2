package session

import (
	"os"
	"path"
	"slices"
	"strings"

	"guardfs/gate"
	"guardfs/internal/git/command"
)

// What a process runs, and the role that this gives it.

// maxLine is room for the longest command line that Linux usually allows.
const maxLine = 4 << 20

// launch is how a process was started.
type launch struct {
	// file is its program's, with no directory or version.
	file string
	// line has a NUL after each argument.
	line string
	git  *command.Process
}

// launchOf needs that the caller holds no lock: reading a command line waits for
// any page fault that the process has on the mount.
func launchOf(tid int32) launch {
	program, _ := os.Readlink(procFile(int(tid), "exe"))
	line, _ := readProc(int(tid), "cmdline", maxLine)
	l := launch{file: unversioned(path.Base(program)), line: string(line)}
	runner, runsHooks := command.HookRunner(l.file)
	if !runsHooks && slices.Contains([]string{"python", "node", "ruby", "bash", "dash"}, l.file) {
		runner, runsHooks = command.HookRunner(l.operands()[0])
	}
	if l.file != "git" && !runsHooks {
		return l
	}
	environment, _ := readProc(int(tid), "environ", maxLine)
	getenv := func(name string) string {
		_, rest, _ := strings.Cut("\x00"+string(environment), "\x00"+name+"=")
		value, _, _ := strings.Cut(rest, "\x00")
		return value
	}
	if l.git = (&command.Process{Command: runner, ShellDir: getenv("PWD"), Began: now()}); !runsHooks {
		l.git.Command = command.Parse(l.arguments(), getenv)
	}
	l.git.Dir, _ = os.Readlink(procFile(int(tid), "cwd"))
	return l
}

func unversioned(name string) string { return strings.TrimRight(name, "0123456789.-") }

func (l launch) arguments() []string {
	return strings.Split(strings.TrimSuffix(l.line, "\x00"), "\x00")[1:]
}

// operands returns the first two, with no directory or extension. An interpreter runs the first.
func (l launch) operands() (names [2]string) {
	_, rest, _ := strings.Cut(l.line, "\x00")
	for found := 0; found < len(names) && rest != ""; {
		var argument string
		argument, rest, _ = strings.Cut(rest, "\x00")
		if argument = strings.TrimPrefix(argument, "-m"); argument != "" && argument[0] != '-' { // as in python -mvenv
			names[found] = strings.TrimSuffix(path.Base(argument), path.Ext(argument))
			found++
		}
	}
	return names
}

// wrapper marks, in Rights.roles, a program that is never a build tool.
const wrapper = gate.InBuild << 1

// role returns a program's role, before what it has from its ancestors.
func (r *Rights) role(program string, l launch) gate.Role {
	operands := l.operands()
	// npm and its kin put their subcommand in their name.
	words := append(strings.Fields(program), operands[0], "")
	role := r.roles[program] | r.everyone | r.building(words[0], words[1])
	if slices.Contains(r.Policy.Gate.Interpreters, l.file) {
		role |= r.roles[cut(operands[0])]&gate.Agent | r.building(operands[0], operands[1])
	}
	if role&(wrapper|gate.Shell|gate.Agent) != 0 {
		role &^= gate.Builder
	}
	return role
}

func (r *Rights) building(name, subcommand string) gate.Role {
	return (r.roles[cut(name)] | r.roles[unversioned(name)] | r.roles[cut(name+" "+subcommand)]) & (gate.Builder | wrapper)
}

// cut shortens a name as the kernel and the policy do.
func cut(name string) string { return name[:min(len(name), gate.MaxProgram)] }

// inheritLocked gives an identity what it has from the processes above it.
func (id *identity) inheritLocked() {
	builds := false
	for above := id.member.parent; above != nil && above.role&gate.Agent == 0 && above.hosts == nil; above = above.parent {
		builds = builds || above.role&gate.Builder != 0
		if above.git != nil && above.git.Shelters {
			id.Shelter = above.git
		}
	}
	if builds {
		id.role |= gate.InBuild
	}
	if builds && id.role&(wrapper|gate.Shell|gate.Agent|gate.Searcher) == 0 {
		id.role |= gate.Builder
	}
}

// Names reports whether the caller's command line has the file at a path in a
// directory that it may know by any of the roots.
func (c Caller) Names(file string, roots ...string) bool {
	if c.launch.line == "" || !strings.Contains(c.launch.line, path.Base(file)) {
		return false
	}
	dir, _ := os.Readlink(procFile(c.PID, "cwd"))
	if c.Git != nil {
		dir = c.Git.Dir
	}
	return slices.ContainsFunc(c.launch.arguments(), func(argument string) bool {
		if !path.IsAbs(argument) {
			argument = dir + "/" + argument
		}
		return slices.ContainsFunc(roots, func(root string) bool { return path.Clean(argument) == root+"/"+file })
	})
}
