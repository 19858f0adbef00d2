package api

import (
	"bytes"
	"time"
	"unicode/utf8"

	"guardfs/gate"
)

// IsText reports whether content is UTF-8 with no NUL byte. Only such content is sent as text.
func IsText(content []byte) bool { return bytes.IndexByte(content, 0) < 0 && utf8.Valid(content) }

// Resolved is where a path leads. Nothing need be there.
type Resolved struct {
	// Key is opaque, and equal for all paths that lead to one file.
	Key string `json:"key"`
	// Path is relative to the workspace, and free of symlinks.
	Path Path `json:"path"`
	// ProcessPath is the absolute path that the caller's processes would use.
	ProcessPath Path   `json:"process_path"`
	URL         string `json:"url"`
}

// Info is what is at a path. If nothing is, only Path is set.
type Info struct {
	Path   Path     `json:"path"`
	Exists bool     `json:"exists"`
	Type   FileType `json:"type,omitempty"`
	Size   int64    `json:"size"`
	// Mode holds the permission bits.
	Mode     uint32     `json:"mode"`
	Modified time.Time  `json:"modified,omitzero"`
	Version  gate.Token `json:"version,omitempty"`
	// Target is a symlink's text.
	Target Path `json:"target,omitempty"`
}

// Entry is one name in a directory. A symlink is not followed.
type Entry struct {
	Name Path     `json:"name"`
	Type FileType `json:"type"`
	Size int64    `json:"size"`
}

// Operation says whether a write found a file there.
type Operation string

// The operations.
const (
	Create Operation = "create"
	Update Operation = "update"
)

// Change is the result of a write or an edit.
type Change struct {
	Path      Path       `json:"path"`
	Operation Operation  `json:"operation"`
	Version   gate.Token `json:"version"`
	Size      int64      `json:"size"`
	// Replacements counts the matches that an edit replaced.
	Replacements int `json:"replacements,omitempty"`
	// Held is set if the path is protected, so that the change waits for the user.
	Held bool `json:"held,omitempty"`
	// Before, After and Diff are there if they were asked for. A new file has no Before.
	Before *string `json:"before,omitempty"`
	After  *string `json:"after,omitempty"`
	Diff   string  `json:"diff,omitempty"`
	// Omitted is set if one of them is left out: not text, or over its limit.
	Omitted bool `json:"omitted,omitempty"`
}

// Show says what the result of a change carries.
type Show string

// The choices.
const (
	ShowNothing Show = "none"
	ShowText    Show = "text"
	ShowDiff    Show = "diff"
)

// Edit replaces a literal string: its one match or, with All, every match.
type Edit struct {
	Old string `json:"old"`
	New string `json:"new"`
	All bool   `json:"all,omitempty"`
}

// Contains is the answer to GET /v1/contains.
type Contains struct {
	Contains bool `json:"contains"`
}

// ScopeDropped is the answer to DELETE /v1/scopes.
type ScopeDropped struct {
	Dropped bool `json:"dropped"`
}
