package shown

import (
	"strconv"
	"strings"
)

// Patches has what a result's unified diffs show, for each file name in them.
type Patches map[string]*patch

type patch struct {
	lines   strings.Builder // those that the file has
	removed map[string]bool
}

// ParsePatches finds the diffs in a result.
func ParsePatches(result string) Patches {
	if !strings.Contains(result, "+++ ") {
		return nil
	}
	patches := Patches{}
	var file *patch
	previous := ""
	for line := range strings.Lines(withoutEscapes(result)) {
		switch name, isName := strings.CutPrefix(line, "+++ "); {
		case isName && strings.Contains(previous, "--- "):
			name, _, _ = strings.Cut(strings.TrimRight(name, "\r\n"), "\t")
			if unquoted, err := strconv.Unquote(name); err == nil {
				name = unquoted
			}
			if patches[name] == nil {
				patches[name] = &patch{removed: map[string]bool{}}
			}
			file = patches[name]
		case file == nil:
		case line[0] == '+' || line[0] == ' ':
			file.lines.WriteString(line[1:])
		case line[0] == '-':
			file.removed[squeeze(line[1:])] = true
		case line[0] == '@':
			file.lines.WriteString("\x00\n") // lines of two hunks are not neighbours
		case !strings.Contains("\\\r\n", line[:1]):
			file = nil // what follows a cut may be another file's
		}
		previous = line
	}
	return patches
}

// Among names the diffs anew, if their names start from an unknown directory: each
// by the one path that ends so. One that no path ends in keeps its name.
func (p Patches) Among(paths []string) Patches {
	named := Patches{}
	for name, one := range p {
		_, rest, _ := strings.Cut(name, "/")
		found := map[string]bool{}
		for _, path := range paths {
			if strings.HasSuffix("/"+path, "/"+rest) {
				found[path], name = true, "b/"+path
			}
		}
		if len(found) <= 1 {
			named[name] = one
		}
	}
	return named
}

// Of returns what the diffs show of a path, with or without a prefix such as git's "b/".
func (p Patches) Of(path string) (Text, bool) {
	for name, one := range p {
		if _, rest, _ := strings.Cut(name, "/"); name == path || rest == path {
			text := New(one.lines.String()).Excerpt(0, nil)
			text.removed = one.removed
			return text, true
		}
	}
	return Text{}, false
}
