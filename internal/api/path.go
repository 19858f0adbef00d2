package api

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Path is a file or program name: any bytes, valid UTF-8 or not.
type Path string

// String returns the name as inert text: as it is if it is plain, else quoted.
func (p Path) String() string {
	quoted := strconv.Quote(string(p))
	if quoted[1:len(quoted)-1] == string(p) {
		return string(p)
	}
	return quoted
}

// URL returns the name percent-encoded for the path of a URL. Dot segments are
// encoded too, so that nothing on the way cleans them.
func (p Path) URL() string {
	segments := strings.Split(string(p), "/")
	for i, segment := range segments {
		if segment == "." || segment == ".." {
			segments[i] = strings.Repeat("%2E", len(segment))
		} else {
			segments[i] = url.PathEscape(segment)
		}
	}
	return strings.Join(segments, "/")
}

// strayBase plus a byte that is not UTF-8 gives the lone surrogate that stands
// for it in JSON, as in Python's surrogateescape.
const strayBase = 0xdc00

// MarshalJSON keeps every byte, and escapes what a terminal would act on.
func (p Path) MarshalJSON() ([]byte, error) {
	out := append(make([]byte, 0, len(p)+2), '"')
	for rest := string(p); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, `\u%04x`, strayBase+int(rest[0]))
		case r == '"' || r == '\\':
			out = append(out, '\\', rest[0])
		case strconv.IsPrint(r):
			out = append(out, rest[:size]...)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
		rest = rest[size:]
	}
	return append(out, '"'), nil
}

// UnmarshalJSON undoes MarshalJSON.
func (p *Path) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	// The library turns each lone surrogate or stray byte into one U+FFFD, so
	// its characters pair off with those of the source.
	source := string(data[strings.IndexByte(string(data), '"')+1:])
	name := make([]byte, 0, len(text))
	for _, r := range text {
		_, size := utf8.DecodeRuneInString(source)
		stray := -1
		switch {
		case strings.HasPrefix(source, `\u`):
			size = len(`\u0000`) * utf16.RuneLen(r)
			unit, _ := strconv.ParseUint(source[2:6], 16, 16)
			if unit >= strayBase+0x80 && unit <= strayBase+0xff {
				stray = int(unit - strayBase)
			}
		case source[0] == '\\':
			size = 2
		case r == utf8.RuneError && size == 1:
			stray = int(source[0])
		}
		if stray >= 0 {
			name = append(name, byte(stray))
		} else {
			name = utf8.AppendRune(name, r)
		}
		source = source[size:]
	}
	*p = Path(name)
	return nil
}

// Convert turns a list of one kind of string into another.
func Convert[To, From ~string](from []From) []To {
	to := make([]To, len(from))
	for i, text := range from {
		to[i] = To(text)
	}
	return to
}
