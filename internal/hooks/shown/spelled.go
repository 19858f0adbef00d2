package shown

import (
	"bytes"
	"strings"
)

// maxSpelled bounds the lines that are looked for in a command.
const maxSpelled = 4096

// SpelledOut reports whether most of the content stands in a command's own text,
// however it is quoted there. A model wrote such content before the command ran.
func SpelledOut(content []byte, command string) bool {
	command = words(command)
	spelled, all, lines := 0, 0, 0
	for line := range strings.Lines(string(content)) {
		line = words(line)
		if all += len(line); lines < maxSpelled && strings.Contains(command, line) {
			spelled += len(line)
		}
		lines++
	}
	return 2*spelled >= all
}

// Runs reports whether a shell's command line holds the command, however it is quoted there.
func Runs(line, command string) bool {
	plain := strings.NewReplacer(`'`, "", `"`, "", `\`, "", "\x00", "")
	return strings.Contains(squeeze(plain.Replace(line)), squeeze(plain.Replace(command)))
}

func words(text string) string {
	return strings.Map(func(r rune) rune {
		if isWordy(r) {
			return r
		}
		return -1
	}, text)
}

// AddsSpelled is SpelledOut for the lines of next that current lacks, if there are any.
func AddsSpelled(current, next []byte, command string) bool {
	had := New(string(current))
	var added []byte
	for line := range bytes.Lines(next) {
		if had.lacks(string(line)) {
			added = append(added, line...)
		}
	}
	return bytes.ContainsFunc(added, isWordy) && SpelledOut(added, command)
}
