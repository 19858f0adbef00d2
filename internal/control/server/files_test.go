package server

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"guardfs/internal/api"
)

func FuzzFileRequest(f *testing.F) {
	f.Add("scope=a&mode=read-only", `"a", "b"`, "bytes=1-2", `{"old": "a", "new": ""}`, uint32(9))
	f.Add("scope=%", `W/"`, "bytes=0-9223372036854775807", `{"old": 1}x`, uint32(0))
	f.Add("a;b", `"`, "bytes=-9223372036854775807", "null", uint32(1))
	f.Fuzz(func(t *testing.T, query, condition, ranges, body string, size uint32) {
		_, _, queryErr := parseQuery(query, nil)
		tags, tagsErr := parseTags(http.Header{"If-Match": {condition}}, "If-Match")
		edit, editErr := parseEdit([]byte(body))
		for _, err := range []error{queryErr, tagsErr, editErr} {
			if refusal, ok := errors.AsType[*api.Error](err); err != nil && (!ok || httpStatus(refusal.Code)/100 != 4) {
				t.Errorf("%v is no 4xx", err)
			}
		}
		if tagsErr == nil && !tags.given() {
			t.Errorf("the condition %q was dropped", condition)
		}
		if editErr == nil && len(edit.Old) == 0 {
			t.Errorf("%q replaces nothing", body)
		}
		if start, end, ok := parseRange(ranges, int64(size)); ok && (start < 0 || end > int64(size)) {
			t.Errorf("%q of %d bytes is %d to %d", ranges, size, start, end)
		}
	})
}

func FuzzDiff(f *testing.F) {
	for _, sides := range [][2]string{{"", "a"}, {"a\n", "b\n"}, {"a", "\na\n"}, {"é", "è"}} {
		for _, lines := range []uint8{0, 3, 4, 200} {
			f.Add(sides[0], sides[1], lines)
		}
	}
	f.Fuzz(func(t *testing.T, from, to string, lines uint8) {
		var around strings.Builder
		for i := range lines {
			around.WriteString(strings.Repeat("line", int(i%7)) + "\n")
		}
		before, after := around.String()+from+around.String(), around.String()+to+around.String()
		text, ok := diff("f", []byte(before), []byte(after))
		if !ok || before == after {
			return
		}
		path := t.TempDir() + "/f"
		if err := os.WriteFile(path, []byte(before), 0o600); err != nil {
			t.Fatal(err)
		}
		patch := exec.Command("patch", "--binary", "--fuzz=0", path)
		patch.Stdin = strings.NewReader(text)
		out, err := patch.CombinedOutput()
		if got, _ := os.ReadFile(path); err != nil || string(got) != after || bytes.Contains(out, []byte("offset")) {
			t.Fatalf("%v: %s\n%s", err, out, text)
		}
	})
}
