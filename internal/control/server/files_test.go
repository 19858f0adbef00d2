package server

import (
	"errors"
	"net/http"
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
