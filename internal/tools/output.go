package tools

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"guardfs/gate"
	"guardfs/internal/api"
)

const (
	// maxOutput bounds the text of one result, give or take its last line.
	maxOutput = 64 << 10
	// maxLine is how many bytes of one line are shown.
	maxLine = 2000
	cutMark = " [line cut]"
)

// listing is the lines of a result, up to a limit and to maxOutput.
type listing struct {
	limit int

	out   strings.Builder
	lines int
	// more is set once a line has been left out.
	more bool
}

// add appends a line, and reports whether there was room.
func (l *listing) add(line string) bool {
	if l.more = l.more || l.lines == l.limit || l.out.Len() >= maxOutput; !l.more {
		l.lines++
		l.out.WriteString(line)
		l.out.WriteByte('\n')
	}
	return !l.more
}

func (l *listing) text(none, remedy string) string {
	switch {
	case l.more:
		return fmt.Sprintf("%s[Only the first %d lines are shown. %s]", l.out.String(), l.lines, remedy)
	case l.lines == 0:
		return none
	}
	return l.out.String()
}

// clip cuts a line to maxLine, between two characters.
func clip(line string) string {
	if len(line) <= maxLine {
		return line
	}
	end := maxLine
	for end > maxLine-utf8.UTFMax && !utf8.RuneStart(line[end]) {
		end--
	}
	return line[:end] + cutMark
}

// misuse is a fault in a call's arguments.
func misuse(format string, args ...any) error {
	return api.Errorf(api.BadRequest, format, args...)
}

func hasCode(err error, code gate.Code) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	return ok && refusal.Code == code
}
