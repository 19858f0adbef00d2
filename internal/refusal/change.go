package refusal

import (
	"strings"

	"guardfs/internal/api"
)

// CaughtUp is the remedy once the whole change has been shown.
const CaughtUp = "That is the whole change, so you need not read the file again. Retry in a way that keeps it."

// WithChange returns a stale refusal's message with the change in place of its remedy.
func WithChange(e *api.Error, diff string) string {
	fact := Fact(e.Message)
	if i := strings.LastIndex(e.Message, ". Read it again"); i >= 0 {
		fact = e.Message[:i+1]
	}
	return fact + " Nothing was written. Since your read:\n" + diff
}

// Fact returns a message without its last sentence, the remedy.
func Fact(message string) string { return message[:strings.LastIndex(message, ". ")+1] }
