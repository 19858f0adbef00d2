package fileservice

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"guardfs/gate"
	"guardfs/internal/api"
)

var unit = regexp.MustCompile(`(?s)\r\n|.`)

// checkEdit holds an edit against the same rule, written slowly.
func checkEdit(t *testing.T, content, old, replacement string, all bool) {
	normal := strings.NewReplacer("\r\n", "\n").Replace
	units := unit.FindAllString(content, -1)
	plain, want, count, starts := normal(content), "", 0, 0
	for i := range plain {
		if strings.HasPrefix(plain[i:], normal(old)) {
			starts++
		}
	}
	for i := 0; i < len(units); i++ {
		if !strings.HasPrefix(normal(strings.Join(units[i:], "")), normal(old)) {
			want += units[i]
			continue
		}
		ending := "\n"
		for j, unit := range units {
			if strings.HasSuffix(unit, "\n") {
				if ending = unit; j >= i {
					break
				}
			}
		}
		want += strings.ReplaceAll(normal(replacement), "\n", ending)
		i, count = i+len([]rune(normal(old)))-1, count+1
	}
	var code, wantCode gate.Code
	if count == 0 {
		want, wantCode = "", gate.EditNotFound
	} else if starts > 1 && !all {
		want, count, wantCode = "", 0, gate.AmbiguousEdit
	}
	got, n, err := Replacement{[]byte(old), []byte(replacement), all}.apply("f", []byte(content), 1<<30)
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		code = refusal.Code
	}
	if string(got) != want || n != count || code != wantCode {
		t.Fatalf("%q with %q for %q: got %q, %d, %q; want %q, %d, %q", content, replacement, old, got, n, code, want, count, wantCode)
	}
}

func FuzzEdit(f *testing.F) {
	f.Add("a\r\nb\nc", "\nb\r\n", "\n\n", false)
	f.Add("aaa", "aa", "", false)
	f.Fuzz(func(t *testing.T, content, old, replacement string, all bool) {
		if old != "" && len(content) < 200 && api.IsText([]byte(content)) && api.IsText([]byte(old)) {
			checkEdit(t, content, old, replacement, all)
		}
	})
}

func TestEditOfEveryShortText(t *testing.T) {
	texts := []string{""}
	for i := 0; len(texts[i]) < 5; i++ {
		texts = append(texts, texts[i]+"a", texts[i]+"\r", texts[i]+"\n")
	}
	for _, content := range texts {
		for _, old := range texts[1:13] {
			checkEdit(t, content, old, "x\ny", true)
			checkEdit(t, content, old, "\r\n", false)
		}
	}
}

func TestAnEditCannotGrowPastTheLimit(t *testing.T) {
	for _, content := range []string{"aaaa", "aa\r\n"} {
		_, _, err := Replacement{[]byte("a"), []byte("\n\n"), true}.apply("f", []byte(content), 7)
		if refusal, ok := errors.AsType[*api.Error](err); !ok || refusal.Code != gate.TooLarge {
			t.Errorf("%q: got %v", content, err)
		}
	}
}
