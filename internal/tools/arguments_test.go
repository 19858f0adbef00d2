package tools

import (
	"testing"

	"guardfs/gate"
)

func TestTextIsKeptExactlyOrRefused(t *testing.T) {
	signature := signatureOf[writeArgs]()
	decode := func(content string) (writeArgs, error) {
		return signature.decode(arguments{"path": []byte(`"f"`), "content": []byte(`"` + content + `"`)})
	}
	for source, want := range map[string]string{
		`\ud83d\ude00`: "\U0001f600", `\uFFFD\ufffd`: "\ufffd\ufffd", "\ufffd": "\ufffd", `\\\ufffd\\ufffd`: "\\\ufffd\\ufffd",
	} {
		if got, err := decode(source); err != nil || got.Content != want {
			t.Errorf("%q gives %q, %v", source, got.Content, err)
		}
	}
	for _, source := range []string{`\ud800`, `\udc00\ud800`, `\ud800\u0041`, `\ud800\ufffd`, `\\ufffd\ud800`, "\xff", "\ufffd\xef\xbf", "\\n\xff"} {
		if got, err := decode(source); !hasCode(err, gate.NotText) {
			t.Errorf("%q gives %q, %v", source, got.Content, err)
		}
	}
}
