package shown

import "strings"

// Head returns the whole lines in the first n bytes of text.
func Head(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return text[:strings.LastIndexByte(text[:n], '\n')+1]
}

// Tail returns the whole lines in the last n bytes of text.
func Tail(text string, n int) string {
	if len(text) <= n {
		return text
	}
	_, lines, _ := strings.Cut(text[len(text)-n-1:], "\n")
	return lines
}
