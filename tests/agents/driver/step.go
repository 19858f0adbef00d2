package driver

import (
	"path/filepath"

	"guardfs/tests/agents/mock"
)

// Step is one tool call. Its path is absolute, or relative to the workspace.
type Step func(c *Conversation) mock.Call

// Read reads a whole file.
func Read(path string) Step {
	return func(c *Conversation) mock.Call { return c.agent.read(c.resolve(path)) }
}

// Window reads count lines. The file's first line is 1.
func Window(path string, first, count int) Step {
	return func(c *Conversation) mock.Call { return c.agent.window(c.resolve(path), first, count) }
}

// Write gives a file its whole content.
func Write(path, content string) Step {
	return func(c *Conversation) mock.Call { return c.agent.write(c.resolve(path), content) }
}

// Edit replaces whole lines, given without the last newline.
func Edit(path, old, replacement string) Step {
	return func(c *Conversation) mock.Call { return c.agent.edit(c.resolve(path), old, replacement) }
}

// Create is an edit of the empty string, which gives a file its whole content.
func Create(path, content string) Step { return Edit(path, "", content) }

// FailingEdit tries to replace a line that the file does not have.
func FailingEdit(path string) Step { return Edit(path, "no file has this line", "nor this one") }

// Shell runs a command in the workspace.
func Shell(command string) Step {
	return func(c *Conversation) mock.Call { return c.agent.shell(command) }
}

// Grep shows the matching lines of a file or a directory.
func Grep(pattern, path string) Step {
	return func(c *Conversation) mock.Call { return c.agent.grep(pattern, c.resolve(path)) }
}

// Raw calls a tool that only one agent has.
func Raw(call mock.Call) Step { return func(*Conversation) mock.Call { return call } }

func (c *Conversation) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.w.Workspace, path)
}
