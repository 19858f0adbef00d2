package control

import (
	"errors"
	"net/http"
	"testing"
)

func TestADaemonOfAnotherVersionIsNamed(t *testing.T) {
	b := newBench(t)
	for target, body := range map[string]string{"/v1/newer": "{}", runsPath: `{"policy": {"newer": 1}}`} {
		if _, err := b.send(http.MethodPost, target, []byte(body)); !errors.Is(err, errOtherVersion) {
			t.Errorf("%s: %v", target, err)
		}
	}
	if _, err := b.Stat("", "missing"); err == nil || errors.Is(err, errOtherVersion) {
		t.Errorf("a missing file: %v", err)
	}
}
