package shown

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

var colour = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;]*m") })

// Patches has, for each file name in a result's unified diffs, the lines that they show it to have.
type Patches map[string]string

// ParsePatches finds the diffs in a result.
func ParsePatches(result string) Patches {
	if !strings.Contains(result, "+++ ") {
		return nil
	}
	lines := map[string]*strings.Builder{}
	var file *strings.Builder
	previous := ""
	for line := range strings.Lines(colour().ReplaceAllString(result, "")) {
		switch name, isName := strings.CutPrefix(line, "+++ "); {
		case isName && strings.Contains(previous, "--- "):
			name, _, _ = strings.Cut(strings.TrimRight(name, "\r\n"), "\t")
			if unquoted, err := strconv.Unquote(name); err == nil {
				name = unquoted
			}
			if lines[name] == nil {
				lines[name] = new(strings.Builder)
			}
			file = lines[name]
		case file == nil:
		case line[0] == '+' || line[0] == ' ':
			file.WriteString(line[1:])
		case line[0] == '@':
			file.WriteString("\x00\n") // lines of two hunks are not neighbours
		}
		previous = line
	}
	patches := Patches{}
	for name, text := range lines {
		patches[name] = text.String()
	}
	return patches
}

// Of returns what the diffs show of a path, with or without a prefix such as git's "b/".
func (p Patches) Of(path string) (Text, bool) {
	for name, text := range p {
		if _, rest, _ := strings.Cut(name, "/"); name == path || rest == path {
			return New(text), true
		}
	}
	return Text{}, false
}
