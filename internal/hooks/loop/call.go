package loop

import (
	"slices"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/hooks/shown"
)

// A call remembers this many of the latest reads by viewers, and of each other kind.
const maxViewed, maxOpened = 256, 64

// Call is one tool call.
type Call struct {
	Observer *Observer
	// Files are those that it names in the workspace. They are set before it is opened.
	Files []File
	// Author is apart, since files keep it long after the call.
	Author *gate.Author
	// Reader has the versions that its edits start from.
	Reader gate.Reader
	// Unshown has the versions that it has read for the model. The observer's own
	// writes carry them forward, until the result says whether they were shown.
	Unshown gate.Reader

	id, command, marker string
	ended               chan struct{}

	// Guarded by Agent.mu.
	started                  bool // a command has been taken for it
	refused                  bool // the mount has refused its write
	viewed, opened, searched []Read
}

// File is a path in the workspace, with no symlink in it.
type File struct {
	Path   string
	Action api.FileAction
}

// Read is a version whose text may be in a call's result.
type Read struct {
	Path    string
	Version *gate.Version
	By      ReadKind
	// Reaches has the edges of the file that the reader is sure to show.
	Reaches shown.Edges
}

// ReadKind says how much of a file must be in the result.
type ReadKind uint8

// The kinds.
const (
	// BySearch shows nothing of its file, but its hits are no other file's lines.
	BySearch ReadKind = iota
	// ByProgram may have printed anything, such as one line that it complains of.
	ByProgram
	// ByViewer printed into the result.
	ByViewer
	// ByTool is the agent's own read tool.
	ByTool
)

// Changes reports whether the call means to change the path.
func (c *Call) Changes(path string) bool {
	return slices.ContainsFunc(c.Files, func(f File) bool { return f.Path == path && f.Action != api.ReadFile })
}

// Command returns its shell command, or "".
func (c *Call) Command() string { return c.command }

// Ended is closed once the call is released.
func (c *Call) Ended() <-chan struct{} { return c.ended }

// Release drops what the gate keeps for the call.
func (c *Call) Release(now gate.Time) {
	c.Reader.Forget(now)
	c.Unshown.Forget(now)
	close(c.ended)
}

// WillShow notes a version that the agent's read tool is about to read.
func (a *Agent) WillShow(c *Call, f gate.File, now gate.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	// Each read tool says which line its window starts at.
	c.noteLocked(f, Read{By: ByTool, Reaches: shown.Start}, true, now)
}

func (c *Call) noteLocked(f gate.File, read Read, viewed bool, now gate.Time) {
	read.Path, read.Version = f.Paths[0], f.Version
	list, most := &c.opened, maxOpened
	if read.By == BySearch {
		list = &c.searched
	}
	if f.UnfinishedFor(c.Observer.Session) {
		return
	}
	if unshown := (gate.Actor{Reader: &c.Unshown, Now: now}); viewed {
		list, most = &c.viewed, maxViewed
		select {
		case <-c.ended:
		default:
			unshown.ObserveAlone(f)
		}
	}
	if !slices.Contains(*list, read) {
		*list = append(latest(*list, most-1), read)
	}
}

// Reads returns what may be in the call's result. One with no file and no command
// of its own may be fetching the output of an earlier command.
func (a *Agent) Reads(c *Call) (reads []Read) {
	a.mu.Lock()
	defer a.mu.Unlock()
	calls := []*Call{c}
	if c.command == "" && len(c.Files) == 0 {
		calls = c.Observer.finished
	}
	for _, c := range calls {
		reads = slices.Concat(reads, c.viewed, c.opened, c.searched)
	}
	return reads
}
