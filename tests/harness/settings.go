package harness

import (
	"os"
	"strconv"
	"testing"
)

// Long reports whether GUARDFS_TEST_LONG asks for the long forms.
func Long() bool { return os.Getenv("GUARDFS_TEST_LONG") != "" }

// Setting returns the number in an environment variable, or fallback if it is unset.
func Setting(t *testing.T, name string, fallback int) int {
	t.Helper()
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		t.Fatalf("%s is %q, want a number from 0 up", name, text)
	}
	return n
}
