package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	wildcards  = `*?[{\`
	maxPattern = 256
	// Matching tries every combination of alternatives.
	maxBraces = 2
)

func checkPattern(text string) error {
	glob := compile(text).glob
	parts := strings.Split(glob, "/")
	switch {
	case len(text) > maxPattern:
		return fmt.Errorf("pattern %.40q... is over %d bytes: shorten it", text, maxPattern)
	case strings.Count(text, "{") > maxBraces:
		return fmt.Errorf("pattern %q has over %d {} groups: split it up", text, maxBraces)
	case !doublestar.ValidatePattern(glob):
		return fmt.Errorf(`bad pattern %q: close each [ and {, or put \ before it`, text)
	case strings.HasPrefix(text, "~/") || slices.ContainsFunc(parts, func(p string) bool { return p == "" || p == "." || p == ".." }):
		return fmt.Errorf("pattern %q can match nothing: write a path inside the workspace, such as docs/*.html", text)
	}
	return nil
}

// Patterns is a list of path patterns, ready for matching.
type Patterns []pattern

type pattern struct {
	text, glob string
	// head and tail are the literal ends of glob. They settle most names.
	head, tail string
	literal    bool
	anchored   bool // matches the whole path, not one name
	files      bool
	dirs       bool
}

// Compile prepares the patterns of a valid policy.
func Compile(list []string) Patterns {
	compiled := make(Patterns, len(list))
	for i, text := range list {
		compiled[i] = compile(text)
	}
	return compiled
}

func compile(text string) pattern {
	glob, dirOnly := strings.CutSuffix(text, "/")
	p := pattern{text: text, anchored: strings.Contains(glob, "/"), files: !dirOnly}
	p.glob = strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "/")
	start := strings.IndexAny(p.glob, wildcards)
	p.literal = start < 0
	if !p.literal && !p.anchored {
		p.head, p.tail = p.glob[:start], p.glob[strings.LastIndexAny(p.glob, wildcards+"]}")+1:]
	}
	// ".env*" is about files: it must not take in a virtualenv named .env.
	p.dirs = dirOnly || p.literal || p.anchored
	return p
}

// File returns a pattern that matches the file at path or a directory above it.
func (ps Patterns) File(path string) (string, bool) { return ps.match(path, false) }

// Dir returns a pattern that matches the directory at path or one above it.
func (ps Patterns) Dir(path string) (string, bool) { return ps.match(path, true) }

func (ps Patterns) match(path string, isDir bool) (string, bool) {
	if path == "." {
		return "", false
	}
	end := -1
	for name := range strings.SplitSeq(path, "/") {
		end += 1 + len(name)
		dir := isDir || end < len(path)
		for i := range ps {
			if p := &ps[i]; (dir && p.dirs || !dir && p.files) && p.matches(path[:end], name) {
				return p.text, true
			}
		}
	}
	return "", false
}

func (p *pattern) matches(path, name string) bool {
	if p.anchored {
		name = path
	}
	if p.literal {
		return name == p.glob
	}
	return strings.HasPrefix(name, p.head) && strings.HasSuffix(name, p.tail) && doublestar.MatchUnvalidated(p.glob, name)
}
