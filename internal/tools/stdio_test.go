package tools

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
)

// Whatever a line holds, it is passed on or answered with JSON, and its
// arguments are decoded as the standard library decodes them, or refused.
func FuzzMessage(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"write","arguments":{"path":"a","content":"\\\"\u00e9\ud83d\ude00\n"}}}`,
		`{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"arguments":[]}}`,
		`{"jsonrpc":"2.0","id":null,"method":"tools/call"}`, `{"id":007,`, `{"a":"\\"}`, `"`, `{}x`,
		strings.Repeat("[", 200),
	} {
		f.Add([]byte(seed))
	}
	signature := signatureOf[writeArgs]()
	f.Fuzz(func(t *testing.T, line []byte) {
		var out bytes.Buffer
		s := newStdio(io.NopCloser(nil), &out)
		if _, fault := s.admit(line); fault != nil {
			if err := s.reject(line, fault); err != nil || !json.Valid(out.Bytes()) {
				t.Fatalf("%v: %s", err, &out)
			}
		}
		for _, c := range s.pending {
			var want string
			fault := json.Unmarshal(c.arguments["content"], &want)
			if got, err := signature.decode(c.arguments); err == nil && (fault != nil || got.Content != want) {
				t.Fatalf("got %q, want %q (%v)", got.Content, want, fault)
			}
		}
	})
}
