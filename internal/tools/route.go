package tools

import (
	"path"

	"github.com/bmatcuk/doublestar/v4"

	"guardfs/internal/api"
)

// located is a tool's arguments, which say where it acts.
type located interface{ where() api.Path }

func (a readArgs) where() api.Path   { return a.Path }
func (a imageArgs) where() api.Path  { return a.Path }
func (a writeArgs) where() api.Path  { return a.Path }
func (a editArgs) where() api.Path   { return a.Path }
func (a grepArgs) where() api.Path   { return a.Path }
func (a editorArgs) where() api.Path { return a.Path }

// where is what precedes the first wildcard, which is a path like any other.
func (a globArgs) where() api.Path {
	base, _ := doublestar.SplitPattern(a.Pattern)
	if path.IsAbs(base) || a.Path == "" {
		return api.Path(base)
	}
	return a.Path + "/" + api.Path(base)
}

// toolboxFor returns the toolbox of the workspace that a path is in, or else the first.
func (s server) toolboxFor(given api.Path) *toolbox {
	if len(s.toolboxes) > 1 {
		for _, t := range s.toolboxes {
			if _, err := t.place.Relative(unquoted(given)); err == nil {
				return t
			}
		}
	}
	return s.toolboxes[0]
}
