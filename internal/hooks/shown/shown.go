// Package shown tells how much of a file's text a tool's result holds. Spacing
// does not count, nor do a terminal's escapes, or the line numbers that tools put
// before each line.
package shown

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// excerptLines is how many lines in a row make a window, where a search hit or a
// compiler's quotation could pass for one.
const excerptLines = 3

// maxTries bounds the searches of one result for one file.
const maxTries = 256

var lineNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^ *L?\d+[:|→\t ]`) })

var escape = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[()][0-~])`)
})

func withoutEscapes(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return escape().ReplaceAllString(text, "")
}

// Text is a result, as the model gets it.
type Text struct {
	// forms are all of it with no spaces: as it is, and without line numbers.
	forms []string
	lines map[string]bool
	// firsts are the lines that have the number 1, and removed those that a diff takes away.
	firsts, removed map[string]bool
	// short has the edges of the file that the text may stop short of.
	short  Edges
	rivals []Rival
}

// New prepares a result.
func New(result string) Text {
	t := Text{lines: map[string]bool{}, firsts: map[string]bool{}}
	result = withoutEscapes(result)
	for line := range strings.Lines(result) {
		if rest, ok := strings.CutPrefix(strings.TrimLeft(line, " 0L"), "1"); ok && strings.IndexAny(rest, ":|→\t ") == 0 {
			t.firsts[squeeze(line[len(lineNumber().FindString(line)):])] = true
		}
	}
	for _, form := range [...]string{result, lineNumber().ReplaceAllString(result, "")} {
		t.forms = append(t.forms, squeeze(form))
		for line := range strings.Lines(form) {
			t.lines[squeeze(line)] = true
		}
	}
	return t
}

func squeeze(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '\uFEFF' {
			return -1
		}
		return r
	}, withoutEscapes(text))
}

func (t Text) has(squeezed string) bool {
	return strings.Contains(t.forms[0], squeezed) || strings.Contains(t.forms[1], squeezed)
}

// HasAll reports whether the whole content is there.
func (t Text) HasAll(content []byte) bool {
	// Spacing seldom takes seven eighths of a file.
	if len(content) > 8*len(t.forms[0])+64 {
		return false
	}
	whole := squeeze(string(content))
	return t.has(whole) && t.outnumbersRivals(whole)
}

// HasLine reports whether any line of the content is there.
func (t Text) HasLine(content []byte) bool { return t.hasRun(content, 1) }

// HasWindow reports whether several lines in a row are there.
func (t Text) HasWindow(content []byte) bool { return t.hasRun(content, excerptLines) }

func (t Text) hasRun(content []byte, length int) bool {
	var run []string
	tries := 0
	for line := range bytes.Lines(content) {
		switch squeezed := squeeze(string(line)); {
		case squeezed == "":
		case !t.lines[squeezed]:
			run = run[:0]
		default:
			run = append(run[max(len(run)+1-length, 0):], squeezed)
			joined := strings.Join(run, "")
			if len(run) == length && tries < maxTries && strings.ContainsFunc(joined, isWordy) {
				if tries++; t.has(joined) {
					return true
				}
			}
		}
	}
	return t.HasAll(content)
}

func isWordy(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
