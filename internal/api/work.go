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
}

func (a SetAside) String() string {
	return fmt.Sprintf("git in session %q took uncommitted work done %s out of %s, and it is not back. The user can bring it back with: %s",
		a.By, a.Whose, a.Path, a.Restore)
}
