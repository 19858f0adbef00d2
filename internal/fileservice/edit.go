package fileservice

import (
	"bytes"
	"fmt"

	"guardfs/gate"
	"guardfs/internal/refusal"
)

// Replacement is a literal edit. Old is not empty.
type Replacement struct {
	Old, New []byte
	All      bool
}

var lf, crlf = []byte("\n"), []byte("\r\n")

func withLF(text []byte) []byte {
	if !bytes.Contains(text, crlf) {
		return text
	}
	return bytes.ReplaceAll(text, crlf, lf)
}

// apply returns the edited content and how many matches it replaced. LF and
// CRLF match each other. New lines end as the line does in which the match
// starts, and no byte outside a match changes.
func (e Replacement) apply(path string, content []byte, limit int64) ([]byte, int, error) {
	plain, old, newLF := withLF(content), withLF(e.Old), withLF(e.New)
	count := bytes.Count(plain, old)
	switch {
	case count == 0:
		return nil, 0, refusal.At(gate.EditNotFound, path, "does not contain the text to replace. Read it again, and copy the text exactly.")
	case e.All:
	case count > 1 || bytes.Contains(plain[bytes.Index(plain, old)+1:], old): // matches may overlap
		return nil, 0, refusal.At(gate.AmbiguousEdit, path, fmt.Sprintf(
			"contains the text to replace %d times. Add the lines around one of them, or replace all.", max(count, 2)))
	}
	errTooLarge := refusal.At(gate.TooLarge, path, fmt.Sprintf("would grow past %d bytes. Change it through the mount.", limit))
	growth := int64(count) * int64(len(newLF)-len(old))
	if int64(len(plain))+growth > limit {
		return nil, 0, errTooLarge
	}
	result := make([]byte, 0, int64(len(content))+growth)
	newCRLF := bytes.ReplaceAll(newLF, lf, crlf)
	from := cursor{content: content, hasCRLF: len(plain) != len(content), lineEnd: -1}
	for range count {
		gap := bytes.Index(plain, old)
		plain = plain[gap+len(old):]
		result = append(result, from.take(gap)...)
		if from.inCRLFLine() {
			result = append(result, newCRLF...)
		} else {
			result = append(result, newLF...)
		}
		if from.take(len(old)); int64(len(result)+len(content)-from.at) > limit && growth >= 0 {
			return nil, 0, errTooLarge
		}
	}
	return append(result, content[from.at:]...), count, nil
}

// cursor goes through content, and counts each CRLF as one byte.
type cursor struct {
	content []byte
	hasCRLF bool
	at      int
	// lineEnd is where the line that was last looked at ends.
	lineEnd  int
	lineCRLF bool
}

func (c *cursor) take(n int) []byte {
	start := c.at
	for c.hasCRLF {
		pair := bytes.Index(c.content[c.at:min(c.at+n+1, len(c.content))], crlf)
		if pair < 0 {
			break
		}
		c.at, n = c.at+pair+len(crlf), n-pair-1
	}
	c.at += n
	return c.content[start:c.at]
}

// inCRLFLine goes by the line before if this one has no ending.
func (c *cursor) inCRLFLine() bool {
	if c.hasCRLF && c.at > c.lineEnd {
		end := bytes.IndexByte(c.content[c.at:], '\n') + c.at
		if c.lineEnd = end; end < c.at {
			c.lineEnd, end = len(c.content), bytes.LastIndexByte(c.content, '\n')
		}
		c.lineCRLF = end > 0 && c.content[end-1] == '\r'
	}
	return c.lineCRLF
}
