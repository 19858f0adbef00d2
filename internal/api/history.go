package api

import "time"

// HistoryCommand is what a user asks of the history.
type HistoryCommand string

// The commands.
const (
	LogCommand     HistoryCommand = "log"
	DiffCommand    HistoryCommand = "diff"
	UndoCommand    HistoryCommand = "undo"
	RestoreCommand HistoryCommand = "restore"
)

// Reverts reports whether the command changes the workspace.
func (c HistoryCommand) Reverts() bool { return c == UndoCommand || c == RestoreCommand }

// HistoryRequest holds a command's arguments. Each command reads its own.
type HistoryRequest struct {
	Session string      `json:"session,omitempty"`
	Path    Path        `json:"path,omitempty"`
	Version KeptVersion `json:"version,omitempty"`
	// After leaves out the log up to that time.
	After  time.Time `json:"after,omitzero"`
	Follow bool      `json:"follow,omitempty"`
	DryRun bool      `json:"dry_run,omitempty"`
	Force  bool      `json:"force,omitempty"`

	// Hides, if set, tells which paths the log must leave out.
	Hides func(path string) bool `json:"-"`
}

// Surplus names a field that the command would pass over, and so change more
// than was meant.
func (q HistoryRequest) Surplus(command HistoryCommand) string {
	switch {
	case command != LogCommand && q.Follow:
		return "follow"
	case command.Reverts() && !q.After.IsZero():
		return "after"
	case command == UndoCommand && q.Path != "":
		return "path"
	case command == UndoCommand && q.Version != "":
		return "version"
	case command == RestoreCommand && q.Session != "":
		return "session"
	}
	return ""
}

// Message is one part of a streamed answer. One of its fields is set.
type Message struct {
	Entry *LogEntry `json:"entry,omitempty"`
	// Patch is the diff of one file.
	Patch []byte `json:"patch,omitempty"`
	Step  *Step  `json:"step,omitempty"`
	Held  *Held  `json:"held,omitempty"`
	// Plan comes before the steps.
	Plan *Plan `json:"plan,omitempty"`
	// Problem says what could not be done. The rest goes on.
	Problem string `json:"problem,omitempty"`
	// Note is a remark for the user, and no failure.
	Note string `json:"note,omitempty"`
}

// Answer takes each message. An error from it ends the command.
type Answer func(Message) error

// KeptVersion names content that the history has kept.
type KeptVersion string

// LogEntry is one line of the log.
type LogEntry struct {
	Time    time.Time `json:"time"`
	Session string    `json:"session"`
	Program Path      `json:"program"`
	Action  Action    `json:"action"`
	Path    Path      `json:"path,omitempty"`
	// Type is "file", "directory", "symlink" or "fifo".
	Type FileType `json:"type,omitempty"`
	To   Path     `json:"to,omitempty"`
	// Version is set if what the change replaced can be restored.
	Version KeptVersion `json:"version,omitempty"`
	Detail  string      `json:"detail,omitempty"`
}

// Action is a word for a change, in the log and in a step.
type Action string

// The actions of an undo. The log has one for each kind of record that it shows.
const (
	Restore Action = "restore"
	Delete  Action = "remove"
	Move    Action = "rename"
	Chmod   Action = "chmod"
	Skip    Action = "skip"
	// Branch is a move of a repository's refs and index.
	Branch Action = "branch"
	// LateSave, in the log, is a save outside that went to a file which a session had just replaced.
	LateSave Action = "save"
	Leave    Action = "leave" // a directory that the session made has other files
)

// Plan announces an undo, a restore or a draft's changes.
type Plan struct {
	// Session is the one taken back, and As the one that takes it back. A restore
	// from several sessions has no Session.
	Session string `json:"session"`
	As      string `json:"as"`
	Steps   int    `json:"steps"`
	// AsLeft is set if a restore brings back what Session left, and not what it found.
	AsLeft bool `json:"as_left,omitempty"`
}

// Step is what became of one path.
type Step struct {
	Action Action   `json:"action"`
	Path   Path     `json:"path"`
	Type   FileType `json:"type,omitempty"`
	From   Path     `json:"from,omitempty"`
	// Reason is why the path was skipped, or what is in doubt about a restored one.
	Reason string `json:"reason,omitempty"`
	// Conflict is set if someone else's work is in the way.
	Conflict bool `json:"conflict,omitempty"`
	// Commits counts those that go on the branch Ref. For any other step about git, Ref says what moves.
	Commits int  `json:"commits,omitempty"`
	Ref     Path `json:"ref,omitempty"`
	// Forcible is set if a forced undo would get past the conflict.
	Forcible bool `json:"forcible,omitempty"`
	// Restorable is set if the session's version was lost outside, and a restore would bring it back.
	Restorable bool `json:"restorable,omitempty"`
}

// HistoryLine is one line of an answer from the history. The last has End.
type HistoryLine struct {
	Message
	End   bool   `json:"end,omitempty"`
	Error *Error `json:"error,omitempty"`
}
