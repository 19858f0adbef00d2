package api

import (
	"encoding/json"
	"net/url"
	"path"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func names() *rapid.Generator[Path] {
	piece := rapid.OneOf(
		rapid.SampledFrom([]string{"/", ".", "..", "%2F", "?", "#", `\`, `"`, `\udc80`, "\x1b[2J", "\u009b", "\u202e", "\ufffd", "\U0001f480", "\U000f0080", "\xed\xb2\x80"}),
		rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 4), func(b []byte) string { return string(b) }),
	)
	return rapid.Map(rapid.SliceOfN(piece, 0, 8), func(pieces []string) Path { return Path(strings.Join(pieces, "")) })
}

func inert(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
}

func TestAnyNameSurvivesAndStaysInert(t *testing.T) {
	property := func(t *testing.T, name Path) {
		data, err := json.Marshal(name)
		var back Path
		if err != nil || json.Unmarshal(data, &back) != nil || back != name {
			t.Fatalf("%q came back from %s as %q (%v)", string(name), data, string(back), err)
		}
		if !inert(string(data)) || !inert(name.String()) {
			t.Fatalf("%q is not inert: %q, %q", string(name), data, name.String())
		}
		target := "/v1/stat/" + name.URL()
		parsed, err := url.ParseRequestURI(target)
		if err != nil || parsed.Path != "/v1/stat/"+string(name) {
			t.Fatalf("%q came back from %s as %v (%v)", string(name), target, parsed, err)
		}
		if !strings.HasPrefix(path.Clean(target), "/v1/stat") {
			t.Fatalf("cleaning would change the route of %s", target)
		}
	}
	for seed := range 2000 {
		property(t, names().Example(seed))
	}
}

func TestJSONIsPythonsSurrogateEscape(t *testing.T) {
	for source, want := range map[string]Path{
		`"caf\udce9"`:          "caf\xe9",
		`"\uDCFF\n\/"`:         "\xff\n/",
		`"\ud83d\udc80\udc80"`: "\U0001f480\x80",
		`"\\udc80"`:            `\udc80`,
		`"\ud800x"`:            "\ufffdx",
		"\"\xff\"":             "\xff",
		`null`:                 "",
	} {
		var got Path
		if err := json.Unmarshal([]byte(source), &got); err != nil || got != want {
			t.Errorf("%q gives %q, %v; want %q", source, string(got), err, string(want))
		}
	}
	if data, _ := json.Marshal(Path("é\xe9")); string(data) != `"é\udce9"` {
		t.Errorf("got %s", data)
	}
}
