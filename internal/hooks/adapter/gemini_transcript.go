package adapter

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Gemini CLI appends a line to a conversation's transcript with the calls of each
// answer, before their hooks run, and another when they have all ended. The
// sub-agents' transcripts lie beside the main one, in a directory named after the session.

// geminiRecord is how much of a transcript's end is searched for its latest calls.
const geminiRecord = 2 << 20

// scheduledCall is a call that has not been recorded as ended.
type scheduledCall struct {
	ID     string      `json:"id"`
	Tool   string      `json:"name"`
	Input  geminiInput `json:"args"`
	Status string      `json:"status"`
	// Time is in RFC 3339, always of one length.
	Time string `json:"timestamp"`

	observer string
	position int // among the calls of its answer
}

// scheduled lists the calls of the main conversation, and of the sub-agents that have been active since then.
func (p *geminiPayload) scheduled(since time.Time) []scheduledCall {
	if p.Transcript == "" {
		return nil
	}
	calls := scheduledIn(p.Transcript, "")
	dir := filepath.Join(filepath.Dir(p.Transcript), p.Session)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name, isTranscript := strings.CutSuffix(entry.Name(), ".jsonl")
		if info, err := entry.Info(); err == nil && isTranscript && !info.ModTime().Before(since) {
			calls = append(calls, scheduledIn(filepath.Join(dir, entry.Name()), name)...)
		}
	}
	return calls
}

func scheduledIn(transcript, observer string) (calls []scheduledCall) {
	text := fileEnd(transcript, geminiRecord)
	// A line that is still being written has no end yet.
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	// Inside a string, the quotes would be escaped.
	at := bytes.LastIndex(text, []byte(`"toolCalls":`))
	if at < 0 {
		return nil
	}
	line, _, _ := bytes.Cut(text[bytes.LastIndexByte(text[:at], '\n')+1:], []byte("\n"))
	var record struct {
		Calls []scheduledCall `json:"toolCalls"`
	}
	// Another tool's arguments may have other types. The rest is decoded all the same.
	_ = json.Unmarshal(line, &record)
	for i, c := range record.Calls {
		if c.Status == "scheduled" {
			c.observer, c.position = observer, i
			calls = append(calls, c)
		}
	}
	return calls
}

// fileEnd returns up to n of a file's last bytes.
func fileEnd(path string, n int64) []byte {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil
	}
	text := make([]byte, min(n, info.Size()))
	read, _ := f.ReadAt(text, info.Size()-int64(len(text)))
	return text[:read]
}
