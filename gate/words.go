package gate

import (
	"fmt"
	"slices"
)

// Mode says what happens to a change that the gate would refuse.
type Mode string

// The modes, from the strictest to the loosest.
const (
	Enforce Mode = "enforce"
	Warn    Mode = "warn"
	Off     Mode = "off"
)

var modes = []Mode{Enforce, Warn, Off}

// UnmarshalText accepts the name of a mode.
func (m *Mode) UnmarshalText(text []byte) error {
	if !slices.Contains(modes, Mode(text)) {
		return fmt.Errorf("unknown gate mode %q: use %s, %s or %s", text, Enforce, Warn, Off)
	}
	*m = Mode(text)
	return nil
}

// Looser reports whether m lets more through than other.
func (m Mode) Looser(other Mode) bool {
	return slices.Index(modes, m) > slices.Index(modes, other)
}

// Class says whether a path is gated. Only Guarded paths are.
type Class string

// The classes, from the strictest to the loosest.
const (
	Guarded Class = "guarded"
	Ignored Class = "ignored"
	Scratch Class = "scratch"
)

// Code names a refusal or an error, on stderr and on the socket.
type Code string

// The codes.
const (
	NotObserved      Code = "FS_NOT_OBSERVED"
	StaleVersion     Code = "FS_STALE_VERSION"
	SandboxDenied    Code = "FS_SANDBOX_DENIED"
	NotFound         Code = "FS_NOT_FOUND"
	NotDirectory     Code = "FS_NOT_DIRECTORY"
	NotRegularFile   Code = "FS_NOT_REGULAR_FILE"
	TooLarge         Code = "FS_TOO_LARGE"
	PermissionDenied Code = "FS_PERMISSION_DENIED"
	IOError          Code = "FS_IO_ERROR"
	NotText          Code = "FS_NOT_TEXT"
	AmbiguousEdit    Code = "FS_AMBIGUOUS_EDIT"
	EditNotFound     Code = "FS_EDIT_NOT_FOUND"
	Aborted          Code = "FS_ABORTED"
)

// Token is the public name of a version. It is opaque: compare it, no more.
type Token string
