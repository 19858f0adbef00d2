package containment

import (
	"strings"
	"testing"
)

func TestModeText(t *testing.T) {
	var m Mode
	if err := m.UnmarshalText([]byte("read-only")); err != nil || m != ReadOnly {
		t.Errorf("got %q, %v", m, err)
	}
	if err := m.UnmarshalText([]byte("readonly")); err == nil || !strings.Contains(err.Error(), "read-only") || m != ReadOnly {
		t.Errorf("got %q, %v", m, err)
	}
}

func TestWithin(t *testing.T) {
	for _, c := range []struct {
		dir, path string
		want      bool
	}{
		{"/a", "/a", true}, {"/a", "/a/b", true}, {"/", "/a", true}, {".", "a", true}, {"a", "a/b", true},
		{"/a", "/ab", false}, {"/a/b", "/a", false}, {"a", ".", false},
	} {
		if Within(c.dir, c.path) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestAllows(t *testing.T) {
	for _, c := range []struct {
		mode       Mode
		root, path string
		want       bool
	}{
		{WorkspaceWrite, "/else", "a", true},
		{FullAccess, "/else", "a", true},
		{ReadOnly, "/tmp/ws", "a", true},
		{ReadOnly, "/tmp/ws/src", "src", true},
		{ReadOnly, "/tmp/ws/src", "src/a", true},
		{ReadOnly, "/tmp/ws/src", "src2/a", false},
		{ReadOnly, "/tmp/ws/src", ".", false},
		{ReadOnly, "/tmp", "a", false},
		{ReadOnly, "/tmp/ws2", "2", false},
	} {
		if NewRules(c.mode, "/tmp/ws", []string{c.root}).Allows(c.path) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestCovers(t *testing.T) {
	widening := []Rules{
		NewRules(ReadOnly, "/ws", nil),
		NewRules(ReadOnly, "/ws", []string{"/ws/src/a"}),
		NewRules(ReadOnly, "/ws", []string{"/ws/src"}),
		NewRules(ReadOnly, "/ws", []string{"/ws/src", "/ws/docs"}),
		NewRules(WorkspaceWrite, "/ws", nil),
		NewRules(FullAccess, "/ws", nil),
	}
	for i, outer := range widening {
		for j, inner := range widening {
			if got := outer.Covers(inner); got != (i >= j) {
				t.Errorf("%+v covers %+v: %v", outer, inner, got)
			}
		}
	}
}
