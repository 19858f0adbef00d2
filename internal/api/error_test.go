package api

import (
	"os"
	"syscall"
	"testing"
)

func TestCauseLeavesNoRawPath(t *testing.T) {
	missing := t.TempDir() + "/\x1b[2J"
	for _, err := range []error{os.Remove(missing), os.Rename(missing, missing+"2")} {
		if got := Cause(err); got != syscall.ENOENT {
			t.Errorf("got %q", got)
		}
	}
}
