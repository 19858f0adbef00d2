package api

import (
	"fmt"
	"time"
)

// SetAside is others' work that a session's git has taken out of a file, and not put back.
type SetAside struct {
	Path Path      `json:"path"`
	Time time.Time `json:"time"`
	// By is that session. Whose is words, such as: by session "docs".
	By    string `json:"by"`
	Whose string `json:"whose"`
	// Restore is the command that brings it back, at the top of the workspace and outside any run.
	Restore string `json:"restore"`
	// Rebasing is set while a rebase is under way, whose autostash may have it.
	Rebasing bool `json:"rebasing,omitempty"`
}

func (a SetAside) String() string {
	state := "it is not back. The user"
	if a.Rebasing {
		state = "a rebase is under way, whose end may bring it back. If it does not, the user"
	}
	return fmt.Sprintf("git in session %q took uncommitted work done %s out of %s, and %s can bring it back with: %s", a.By, a.Whose, a.Path, state, a.Restore)
}

// WorkRequest is the body of POST /v1/work.
type WorkRequest struct {
	Session string `json:"session,omitempty"`
	// Dir chooses the repository: the nearest around it.
	Dir Path `json:"dir,omitempty"`
	// Paths, if any, are the files and directories to keep to.
	Paths []Path `json:"paths,omitempty"`
}

// Work is a session's uncommitted work in one repository.
type Work struct {
	Session string `json:"session"`
	// Head is the commit that it is on top of, or "" before the first.
	Head  string     `json:"head"`
	Files []WorkFile `json:"files"`
}

// Share is how much of a file's change is a session's.
type Share string

// The shares.
const (
	// WholeFile is also for a file that it has removed.
	WholeFile Share = "whole"
	SomeLines Share = "lines"
	// Tangled lines cannot be told from others'.
	Tangled Share = "tangled"
	// NoLines is for a file in which it has only changed lines that stay others' work.
	NoLines Share = "none"
	// HeldShare is a change that the real directory does not have yet.
	HeldShare Share = "held"
)

// WorkFile is a file that a session has changed.
type WorkFile struct {
	// Name is relative to the top of the repository.
	Name  Path  `json:"name"`
	Share Share `json:"share"`
	// Others is words for who else has work in it.
	Others string `json:"others,omitempty"`
	// Editors is words for who else has changed the session's own lines.
	Editors string `json:"editors,omitempty"`
	// Stamp is opaque, and changes with the file.
	Stamp string `json:"stamp"`
	// Own is, for SomeLines, what HEAD has with the session's changes. Staged is set
	// where others have staged changes, and is the index's content with the session's.
	Own    *Blob `json:"own,omitempty"`
	Staged *Blob `json:"staged,omitempty"`
}

// Blob is a file's content as the work tree would have it.
type Blob struct {
	Content    []byte `json:"content"`
	Executable bool   `json:"executable"`
}
