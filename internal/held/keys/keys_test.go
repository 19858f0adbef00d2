package keys

import (
	"maps"
	"slices"
	"testing"
)

func TestFindGetAndSet(t *testing.T) {
	text := []byte(`{"env": {"b": "<", "a": 12345678901234567890}, "p": {"/a~1": {"env": [1], "q": {"env": 1}}, "": {"env": true}, "b": {"env": []}}}`)
	found := Find(text, []string{"env"})
	if got := slices.Sorted(maps.Keys(found)); !slices.Equal(got, []Pointer{"/env", "/p//env", "/p/~1a~01/env"}) {
		t.Errorf("found %q", got)
	}
	for p, value := range found {
		if got := Get(Set(nil, found), p); string(got) != string(value) {
			t.Errorf("%s: got %s, want %s", p, got, value)
		}
	}
	if got := string(found["/env"]); got != "{\n  \"a\": 12345678901234567890,\n  \"b\": \"<\"\n}\n" {
		t.Errorf("got %s", got)
	}
	if got := Set([]byte(`{"a": 1, "b": 2}`), map[Pointer][]byte{"/a": nil, "/c/d": nil, "/b/e": []byte("3")}); !Equal(got, []byte(`{"b": {"e": 3}}`)) {
		t.Errorf("got %s", got)
	}
}
