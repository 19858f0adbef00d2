package adapter

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
)

const (
	// A script's output is cut to this many tokens, unless its first line gives a number.
	codexScriptTokens, codexTokenBytes = 10_000, 4
	// The script is looked for at the transcript's end, first near and then far.
	codexNear, codexFar = 128 << 10, 8 << 20
)

// script names the script that made a call, and returns the room for its output.
// The payload does not say which it is, but it is the latest in the transcript.
func (p *codexPayload) script() (name string, room int) {
	if !strings.HasPrefix(p.Call, "exec-") {
		return "", 0
	}
	file, err := os.Open(p.Transcript)
	if err != nil {
		return "", 0
	}
	defer file.Close()
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return "", 0
	}
	for _, length := range [...]int64{codexNear, codexFar} {
		start := max(end-length, 0)
		text := make([]byte, end-start)
		n, _ := file.ReadAt(text, start)
		if at := bytes.LastIndex(text[:n], []byte(`"type":"custom_tool_call"`)); at >= 0 {
			record, _, _ := bytes.Cut(text[at:n], []byte("\n"))
			return strconv.FormatInt(start+int64(at), 10), scriptTokens(record) * codexTokenBytes
		}
	}
	return "", 0
}

func scriptTokens(record []byte) int {
	if bytes.Contains(record, []byte("@exec:")) {
		if match := regexp.MustCompile(`@exec:[^}]*max_output_tokens\W+(\d{1,9})`).FindSubmatch(record); match != nil {
			tokens, _ := strconv.Atoi(string(match[1]))
			return max(tokens, 1)
		}
	}
	return codexScriptTokens
}
