package merge

import (
	"testing"

	"guardfs/internal/held/keys"
)

func TestFiles(t *testing.T) {
	for _, c := range []struct {
		base, ours, theirs, want string
		clean                    bool
	}{
		{`{"a":1,"b":1}`, `{"a":2,"b":1}`, `{"a":1,"c":3}`, `{"a":2,"c":3}`, true},
		{``, `{"p":{"allow":["x"]}}`, `{"p":{"allow":["y"]}}`, `{"p":{"allow":["x","y"]}}`, true},
		{`{"l":[1,2]}`, `{"l":[2]}`, `{"l":[1]}`, `{"l":[]}`, true},
		{`{"a":1}`, `{"a":2}`, `{"a":3,"b":1}`, `{"a":2,"b":1}`, false},
		{"a\nb\nc\n", "A\nb\nc\n", "a\nb\n", "A\nb\n", true},
		{"a\n", "a\nours\n", "a\ntheirs\n", "a\ntheirs\nours\n", true},
		{"a\n", "a\nours\n", "a\ntheirs", "a\nours\n", false},
		{"[t]\n", "m=1\n[t]\n", "m=2\n[t]\n", "m=1\n[t]\n", false},
		{"a\nb\n", "a\nB\n", "a\nbb\n", "a\nB\n", false},
	} {
		got, clean := Files([]byte(c.base), []byte(c.ours), []byte(c.theirs))
		if !keys.Equal(got, []byte(c.want)) || clean != c.clean {
			t.Errorf("%+v: got %q, %v", c, got, clean)
		}
	}
}
