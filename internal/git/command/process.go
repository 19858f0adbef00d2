package command

import "guardfs/gate"

// OwnIndex is the name, in git's directory, of the index that `guardfs commit` commits from.
const OwnIndex = "guardfs-index"

// Process is one git process.
type Process struct {
	Command
	PID int
	// Dir is where it started, by the path that it knows. Git soon leaves for the top.
	// ShellDir is where the command was typed, if that is known.
	Dir, ShellDir string
	Began         gate.Time
}
