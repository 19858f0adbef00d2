package sandbox

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/held/settings"
)

// redaction is a settings file, and what the command may read of it.
type redaction struct {
	place
	content []byte
	secret  bool // something was left out
}

func readRedacted(p place, words []string) (r redaction, err error) {
	dir, err := openPath(filepath.Dir(p.path))
	if err != nil {
		return r, err
	}
	defer unix.Close(dir)
	file, err := settings.Read(containment.RootAt(dir), filepath.Base(p.path), settings.MaxStateSize)
	kept := redact(file.Content, words)
	return redaction{p, kept, len(kept) < len(file.Content)}, err
}

// redact drops each line that may hold a credential, and the lines that
// continue it: those indented further, or after a backslash.
func redact(text []byte, words []string) (kept []byte) {
	dropped, continued := -1, false // the indentation of the line that was dropped
	for line := range bytes.Lines(text) {
		indent := len(line) - len(bytes.TrimLeft(line, " \t"))
		switch {
		case dropped >= 0 && (continued || indent > dropped):
		case holdsSecret(strings.ToLower(string(line)), words):
			dropped = indent
		default:
			dropped, kept = -1, append(kept, line...)
		}
		continued = bytes.HasSuffix(bytes.TrimSpace(line), []byte(`\`))
	}
	return kept
}

func holdsSecret(line string, words []string) bool {
	for _, url := range strings.Split(line, "://")[1:] {
		if host, _, _ := strings.Cut(url, "/"); strings.Contains(host, "@") {
			return true
		}
	}
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(line, strings.ToLower(word)) })
}
