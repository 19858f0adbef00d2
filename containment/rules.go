package containment

import (
	"fmt"
	"slices"
	"strings"
)

// Mode says how much a session may write.
type Mode string

// The modes, from the narrowest to the widest.
const (
	ReadOnly       Mode = "read-only"
	WorkspaceWrite Mode = "workspace-write"
	FullAccess     Mode = "danger-full-access"
)

var modes = []Mode{ReadOnly, WorkspaceWrite, FullAccess}

// UnmarshalText accepts the name of a mode.
func (m *Mode) UnmarshalText(text []byte) error {
	if !slices.Contains(modes, Mode(text)) {
		return fmt.Errorf("unknown mode %q: use %s, %s or %s", text, ReadOnly, WorkspaceWrite, FullAccess)
	}
	*m = Mode(text)
	return nil
}

// Wider reports whether m allows more than other.
func (m Mode) Wider(other Mode) bool {
	return slices.Index(modes, m) > slices.Index(modes, other)
}

// Within reports whether path is dir or lies below it. Both are clean, and
// both absolute or both relative to the workspace.
func Within(dir, path string) bool {
	if dir == "." || dir == "/" {
		return true
	}
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/')
}

// Rules is what one session may write inside the workspace.
type Rules struct {
	Mode     Mode
	subtrees []string
}

// NewRules returns the rules for a mode and its writable roots. The workspace
// and the roots are absolute and free of symlinks.
func NewRules(mode Mode, workspace string, writable []string) Rules {
	rules := Rules{Mode: mode}
	if mode != ReadOnly {
		rules.subtrees = []string{"."}
		return rules
	}
	for _, root := range writable {
		// A root above the workspace, such as /tmp, does not open it.
		if root == workspace {
			rules.subtrees = append(rules.subtrees, ".")
		} else if Within(workspace, root) {
			rules.subtrees = append(rules.subtrees, strings.TrimPrefix(root[len(workspace):], "/"))
		}
	}
	return rules
}

// Allows reports whether path may be created, changed or removed.
func (r Rules) Allows(path string) bool {
	return slices.ContainsFunc(r.subtrees, func(dir string) bool { return Within(dir, path) })
}

// Covers reports whether r allows everything that inner does.
func (r Rules) Covers(inner Rules) bool {
	return !inner.Mode.Wider(r.Mode) &&
		!slices.ContainsFunc(inner.subtrees, func(dir string) bool { return !r.Allows(dir) })
}
