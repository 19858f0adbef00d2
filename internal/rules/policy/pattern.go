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
	if p.head = p.glob; !p.literal {
		p.head, p.tail = p.glob[:start], p.glob[strings.LastIndexAny(p.glob, wildcards+"]}")+1:]
		// A ** may stand for no directory at all, and takes a slash with it.
		p.head, p.tail = strings.TrimSuffix(p.head, "/"), strings.TrimPrefix(p.tail, "/")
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
	if path == "." || path == "" {
		return "", false
	}
	for i := range ps {
		if p := &ps[i]; p.mayMatch(path) && p.matchesSome(path, isDir) {
			return p.text, true
		}
	}
	return "", false
}

// mayMatch rules out most patterns at the price of a comparison or two.
func (p *pattern) mayMatch(path string) bool {
	if p.anchored && p.head != "" {
		return path[0] == p.head[0] && strings.HasPrefix(path, p.head)
	}
	return strings.Contains(path, p.head) && strings.Contains(path, p.tail)
}

// matchesSome tries path and each directory above it.
func (p *pattern) matchesSome(path string, isDir bool) bool {
	end := -1
	for name := range strings.SplitSeq(path, "/") {
		end += 1 + len(name)
		if dir := isDir || end < len(path); (dir && p.dirs || !dir && p.files) && p.matches(path[:end], name) {
			return true
		}
	}
	return false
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
