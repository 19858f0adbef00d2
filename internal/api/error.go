package api

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"guardfs/gate"
)

// Error is a failure with a code. Its message ends with the remedy.
type Error struct {
	Code    gate.Code `json:"code"`
	Message string    `json:"message"`
	Path    Path      `json:"path"`
	// On a stale write through the socket, LastWriter is who changed the file,
	// unless that was outside guardfs. Diff leads from what the caller last read
	// to what is there now, if both are text and were kept.
	LastWriter *Writer `json:"last_writer,omitempty"`
	Diff       string  `json:"diff,omitempty"`
	// Version is the file's just before Diff was made.
	Version gate.Token `json:"version,omitempty"`
	// Whole marks the refusal of a git command, which no reading of Path lifts.
	Whole bool `json:"-"`
	// Hidden marks a denial to read, which the mount gives another errno.
	Hidden bool `json:"-"`
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Errorf returns an Error that is about no one path.
func Errorf(code gate.Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Cause drops the operation and the raw paths from an error of package os.
func Cause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	if failed, ok := errors.AsType[*os.LinkError](err); ok {
		return failed.Err
	}
	return err
}

// The codes of failures that concern the request, not a file.
const (
	BadRequest gate.Code = "FS_BAD_REQUEST"
	// Aborted means that this daemon is leaving; its successor can answer.
	Aborted = gate.Aborted
)
