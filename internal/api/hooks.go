package api

// MaxShown is the most text that one HookEvent may carry.
const MaxShown = 4 << 20

// HookKind is a moment in an agent's loop.
type HookKind string

// The moments.
const (
	// HookStart is the agent's first word, and any report of what it has Loaded.
	HookStart HookKind = "start"
	// HookPrompt begins a turn. The observer's calls that never ended are over.
	HookPrompt HookKind = "prompt"
	HookBefore HookKind = "before"
	HookAfter  HookKind = "after"
	// HookAsk comes before the agent asks the user to approve a call, or another try of it.
	HookAsk HookKind = "ask"
	// HookEnd says that a sub-agent has finished, or with no Observer that all have.
	HookEnd HookKind = "end"
)

// FileAction is what a tool call means to do with a file.
type FileAction string

// The actions.
const (
	// ReadFile shows the file's text, or part of it, in the call's result.
	ReadFile FileAction = "read"
	// EditFile reads the file, and writes it back with a part changed.
	EditFile FileAction = "edit"
	// WriteFile gives it content that the model composed.
	WriteFile  FileAction = "write"
	RemoveFile FileAction = "remove"
)

// HookFile is a file that a tool call names. Its path is absolute.
type HookFile struct {
	Path   Path       `json:"path"`
	Action FileAction `json:"action"`
}

// HookEvent is what an agent's hook tells the daemon.
type HookEvent struct {
	Event HookKind `json:"event"`
	// FromChild is set if the sender is not the agent's own process. That is then
	// the sender's nearest ancestor that is no shell.
	FromChild bool `json:"from_child,omitempty"`
	// Conversation names the main conversation, so that a later run can go on with what it has seen.
	Conversation string `json:"conversation,omitempty"`
	// Resumed is set if the observer's conversation began in an earlier run.
	Resumed bool `json:"resumed,omitempty"`
	// Observer names a sub-agent. It is "" for the main conversation.
	Observer string `json:"observer,omitempty"`
	// Several is set if the observer stands for sub-agents that cannot be told apart.
	// From then on, its writes leave it stale.
	Several bool `json:"several,omitempty"`
	// Call pairs a HookAfter with its HookBefore.
	Call string `json:"call,omitempty"`

	// Files and Command, of a HookBefore, say what the call will do. A HookAsk has the Files too.
	Files   []HookFile `json:"files,omitempty"`
	Command string     `json:"command,omitempty"`
	// Marker, as NAME=VALUE, is in the environment of this observer's commands alone.
	// Without one, a command is known by its text on its shell's command line.
	Marker string `json:"marker,omitempty"`

	// Shown, of a HookAfter, is the result as the model gets it. It is left out for a search.
	Shown string `json:"shown,omitempty"`
	// Batch names the calls whose results reach the model as one text. Past Room
	// bytes, that loses its middle.
	Batch string `json:"batch,omitempty"`
	Room  int    `json:"room,omitempty"`
	// AtEnd is set if a read tool's result makes plain that the file ends where it does.
	AtEnd bool `json:"at_end,omitempty"`
	// Failed is set if a file tool did not do its job.
	Failed bool `json:"failed,omitempty"`
	// Loaded are absolute paths of files that have just reached the model whole,
	// in some other form than Shown: instructions, a mention, an image.
	Loaded []Path `json:"loaded,omitempty"`
}

// HookAnswer is text for the model.
type HookAnswer struct {
	// Refusal, for a HookBefore or a HookAsk, means that the call must not run.
	Refusal string `json:"refusal,omitempty"`
	// Notice, for a HookAfter or a HookPrompt, goes with the result or the prompt.
	Notice string `json:"notice,omitempty"`
}
