package patch

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func FuzzUnified(f *testing.F) {
	for _, sides := range [][2]string{{"", "a"}, {"a\n", "b\n"}, {"a", "\na\n"}, {"é", "è"}, {"a", "a"}, {"\xff\n", "\n\n"}} {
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
		text := Changed([]byte(before), []byte(after)).Unified("a/f", "b/f")
		if before == after && text != "" {
			t.Fatalf("no change gives %s", text)
		} else if before == after || strings.Contains(from+to, "\x00") {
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
