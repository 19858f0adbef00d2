package driver

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"guardfs/tests/agents/mock"
	"guardfs/tests/harness"
)

// Agent knows one program's launch line and tools. Its paths are absolute.
type Agent interface {
	// Name is the command's name, and the preset's.
	Name() string
	// MemoryFile names the instructions that it loads from the workspace.
	MemoryFile() string
	// configure writes the user's settings, and returns the command's arguments and variables.
	configure(w *harness.World, o Options, prompt string) (arguments, environment []string)
	// resuming returns those arguments for going on with the latest conversation.
	resuming(arguments []string) []string

	read(path string) mock.Call
	window(path string, first, count int) mock.Call
	write(path, content string) mock.Call
	edit(path, old, replacement string) mock.Call
	shell(command string) mock.Call
	grep(pattern, path string) mock.Call
	spawn(name, prompt string) mock.Call
	// finish is a sub-agent's last answer.
	finish(report string) mock.Reply
}

// A waiter is an agent whose spawn call returns at once.
type waiter interface {
	// wait returns when a sub-agent has reported.
	wait() mock.Call
}

// The agents.
var (
	Claude   Agent = claude{}
	Codex    Agent = codex{}
	Gemini   Agent = gemini{}
	OpenCode Agent = openCode{}

	All = []Agent{Claude, Codex, Gemini, OpenCode}
)

var mockURL = fmt.Sprint("http://127.0.0.1:", harness.PrivatePort)

// Install puts the agents on the world's PATH, and returns their node_modules.
func Install(w *harness.World) string {
	w.Helper()
	modules, err := harness.NodeModules()
	w.Must(err)
	node, err := exec.LookPath("node")
	w.Must(err)
	w.Setenv("PATH", modules+"/.bin:"+strings.TrimSpace(w.Sh(`echo "$PATH"`).Stdout)+":"+filepath.Dir(node))
	w.Patience = 3 * time.Minute
	return modules
}

func call(tool string, arguments mock.Object) mock.Call {
	return mock.Call{Tool: tool, Arguments: arguments}
}
