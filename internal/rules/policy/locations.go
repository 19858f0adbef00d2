package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// location is a path as the sandbox's lists write it: an absolute one, or a
// start (~, $NAME or ${NAME:-PATH}) and the rest.
type location struct{ variable, fallback, rest string }

func parseLocation(text string) (l location, ok bool) {
	switch {
	case text == "~" || strings.HasPrefix(text, "~/"):
		return location{variable: "HOME", rest: text[1:]}, true
	case strings.HasPrefix(text, "${"):
		var inner string
		if inner, l.rest, ok = strings.Cut(text[2:], "}"); !ok {
			return l, false
		}
		if l.variable, l.fallback, ok = strings.Cut(inner, ":-"); ok {
			if _, ok = parseLocation(l.fallback); !ok {
				return l, false
			}
		}
	case strings.HasPrefix(text, "$"):
		l.variable, _, _ = strings.Cut(text[1:], "/")
		l.rest = text[1+len(l.variable):]
	default:
		return location{rest: text}, filepath.IsAbs(text)
	}
	return l, isVariable(l.variable) && (l.rest == "" || l.rest[0] == '/')
}

func isVariable(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z')
	})
}

func checkLocation(text string) error {
	l, ok := parseLocation(text)
	if !ok || strings.Contains(strings.ReplaceAll(l.rest, "$UID", ""), "$") {
		return fmt.Errorf("%q is not a path outside the workspace: start it with /, ~/, $NAME or ${NAME:-PATH}; $UID is the only variable after that", text)
	}
	if strings.ContainsAny(text, "*?") {
		return fmt.Errorf("%q has a wildcard, which this list does not expand: name each path, or their directory", text)
	}
	return nil
}

// The XDG Base Directory Specification's defaults.
func standardFallback(variable string) string {
	switch variable {
	case "XDG_CONFIG_HOME":
		return "~/.config"
	case "XDG_CACHE_HOME":
		return "~/.cache"
	case "XDG_DATA_HOME":
		return "~/.local/share"
	case "XDG_STATE_HOME":
		return "~/.local/state"
	}
	return ""
}

// Locations expands the sandbox's paths in this process's environment. A
// trailing slash is kept. The zero value is ready to use.
type Locations struct {
	goEnv *string // what `go env -w` wrote, once read
}

// Chosen returns where a program would look: a variable's first path, or else
// its fallback. An entry that leads nowhere is left out.
func (x *Locations) Chosen(entries ...string) (paths []string) {
	for _, entry := range entries {
		if found := x.Every(entry); len(found) > 0 {
			paths = append(paths, found[0])
		}
	}
	return paths
}

// Every returns each path that a variable holds, and its fallback too: a
// credential stays at its usual place when a variable names another.
func (x *Locations) Every(entries ...string) (paths []string) {
	for _, entry := range entries {
		l, _ := parseLocation(entry)
		starts := []string{""}
		if l.variable != "" {
			starts = pathsIn(x.lookup(l.variable))
		}
		if l.fallback == "" {
			l.fallback = standardFallback(l.variable)
		}
		if l.fallback != "" {
			starts = append(starts, x.Every(l.fallback)...)
		}
		for i, start := range starts {
			if slices.Contains(starts[:i], start) {
				continue
			}
			path := filepath.Clean(start + l.rest)
			if strings.Contains(l.rest, "$UID") {
				path = strings.ReplaceAll(path, "$UID", strconv.Itoa(os.Geteuid()))
			}
			if strings.HasSuffix(entry, "/") {
				path += "/"
			}
			paths = append(paths, path)
		}
	}
	return paths
}

// lookup also reads Go's own settings, as `go env` does.
func (x *Locations) lookup(variable string) string {
	value := os.Getenv(variable)
	if value != "" || !strings.HasPrefix(variable, "GO") || variable == "GOENV" {
		return value
	}
	if x.goEnv == nil {
		x.goEnv = new(string)
		for _, path := range x.Chosen("${GOENV:-$XDG_CONFIG_HOME/go/env}") {
			text, _ := readText(path, openRegular) // as for Go, no file means no settings
			*x.goEnv = string(text)
		}
	}
	for line := range strings.Lines(*x.goEnv) {
		if set, ok := strings.CutPrefix(strings.TrimSpace(line), variable+"="); ok {
			value = set
		}
	}
	return value
}

// pathsIn finds the paths in a value such as "/a", "/a:/b", "unix:///a",
// "unix:path=/a,guid=1" or tmux's "/a,123,0".
func pathsIn(value string) (paths []string) {
	if !strings.ContainsAny(value, ":,;=") {
		if filepath.IsAbs(value) {
			return []string{filepath.Clean(value)}
		}
		return nil
	}
	// A directory's own name may hold a separator.
	if _, err := os.Lstat(value); err == nil && filepath.IsAbs(value) {
		return []string{filepath.Clean(value)}
	}
	for field := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(":,;=", r) }) {
		// What is left of "tcp://host" is no path.
		if field = strings.TrimPrefix(field, "//"); filepath.IsAbs(field) {
			paths = append(paths, filepath.Clean(field))
		}
	}
	return paths
}
