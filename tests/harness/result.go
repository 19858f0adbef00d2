package harness

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"guardfs/gate"
)

// Result is what a command did. Its assertions end the test when they do not
// hold, and return the result so that they chain.
type Result struct {
	// Status is -1 if a signal ended the command.
	Status         int
	Stdout, Stderr string

	w       *World
	command string
}

func (r Result) String() string {
	return fmt.Sprintf("%s\nstatus: %d\nstdout: %.4000s\nstderr: %.4000s", r.command, r.Status, r.Stdout, r.Stderr)
}

func (r Result) require(holds bool, want string) Result {
	r.w.Helper()
	if !holds {
		r.w.Fatalf("want %s from: %s", want, r)
	}
	return r
}

var noticeLine = regexp.MustCompile(`guardfs: .*`)

// Notices returns the lines that guardfs wrote to the command's stderr.
func (r Result) Notices() []string { return noticeLine.FindAllString(r.Stderr, -1) }

// OK asserts success with no word from guardfs.
func (r Result) OK() Result {
	r.w.Helper()
	return r.Exits(0).require(len(r.Notices()) == 0, "no line from guardfs")
}

// Exits asserts the exit status.
func (r Result) Exits(status int) Result {
	r.w.Helper()
	return r.require(r.Status == status, fmt.Sprint("status ", status))
}

// Fails asserts a status other than 0.
func (r Result) Fails() Result {
	r.w.Helper()
	return r.require(r.Status != 0, "a failure")
}

// Prints asserts [Result.OK] and the whole of stdout.
func (r Result) Prints(want string) Result {
	r.w.Helper()
	return r.OK().require(r.Stdout == want, fmt.Sprintf("stdout %q", want))
}

// Says asserts that stderr matches a regular expression.
func (r Result) Says(pattern string) Result {
	r.w.Helper()
	return r.require(regexp.MustCompile(pattern).MatchString(r.Stderr), "stderr to match "+pattern)
}

// FailsWith asserts a failure that the program puts down to one of these errnos.
func (r Result) FailsWith(errnos ...syscall.Errno) Result {
	r.w.Helper()
	texts := make([]string, len(errnos))
	for i, errno := range errnos {
		texts[i] = errno.Error()
	}
	return r.Fails().Says("(?i)" + strings.Join(texts, "|"))
}

// Explains asserts that guardfs wrote a line with this code and path.
func (r Result) Explains(code gate.Code, path string) Result {
	r.w.Helper()
	line := regexp.MustCompile(`^guardfs: .*\b` + string(code) + `\b.*[ /"]` + regexp.QuoteMeta(path) + `[ ":,.]`)
	return r.require(slices.ContainsFunc(r.Notices(), line.MatchString), fmt.Sprintf("a line with %s and %s", code, path))
}

// Refused asserts a failure with the code's errno and its explaining line.
func (r Result) Refused(code gate.Code, path string) Result {
	r.w.Helper()
	errno := syscall.ESTALE
	if code == gate.SandboxDenied {
		errno = syscall.EROFS
	}
	return r.FailsWith(errno).Explains(code, path)
}

// Reminded asserts that a run ended by saying how to keep its draft, and returns
// the result without that line.
func (r Result) Reminded(draft string) Result {
	r.w.Helper()
	reminder := regexp.MustCompile(`guardfs: the draft ` + draft + ` is (in memory only|not applied yet).*guardfs draft apply ` + draft + `.*\n$`)
	r.require(reminder.MatchString(r.Stderr), "a reminder of the draft")
	r.Stderr = reminder.ReplaceAllString(r.Stderr, "")
	return r
}

// Decode asserts success and parses stdout as JSON.
func Decode[T any](r Result) (value T) {
	r.w.Helper()
	err := json.Unmarshal([]byte(r.OK().Stdout), &value)
	r.require(err == nil, fmt.Sprintf("JSON (%v)", err))
	return value
}
