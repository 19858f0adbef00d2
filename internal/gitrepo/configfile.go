package gitrepo

import "strings"

// A Setting is one entry of a git configuration file, as it is written.
type Setting struct{ Section, Subsection, Name, Value string }

// Settings reads the syntax of git-config(1). go-git's parser stops at things
// that git accepts: [color.diff], an empty subsection, a key on its section's
// line, a name in Latin-1.
func Settings(data []byte) (settings []Setting) {
	c := &cursor{rest: strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n") + "\n"}
	var section, subsection string
	for {
		if c.rest = strings.TrimLeft(c.rest, " \t\r\n"); c.rest == "" {
			return settings
		}
		if c.rest[0] == '[' {
			section, subsection = readSection(c)
			continue
		}
		// A comment reads as a key with no name.
		name := c.take(strings.IndexAny(c.rest, " \t=#;\n"))
		c.rest = strings.TrimPrefix(strings.TrimLeft(c.rest, " \t"), "=")
		if value := readValue(c); name != "" {
			settings = append(settings, Setting{section, subsection, name, value})
		}
	}
}

// parseConfig keeps the settings that matter here.
func parseConfig(data []byte) (options []option, cost int) {
	for _, s := range Settings(data) {
		for _, key := range []string{excludesFile, hooksPath, fileMode, objectFormat, refStorage, worktreeConfig, include, includeIf} {
			section, name, _ := strings.Cut(key, ".")
			if strings.EqualFold(s.Section, section) && strings.EqualFold(s.Name, name) && (s.Subsection != "") == (key == includeIf) {
				options = append(options, option{key, s.Subsection, s.Value})
			}
		}
	}
	return options, len(data) + 48*len(options)
}

func readSection(c *cursor) (section, subsection string) {
	c.take(1)
	section = c.take(strings.IndexAny(c.rest, " \t]"))
	c.rest = strings.TrimLeft(c.rest, " \t")
	var quoted strings.Builder
	if strings.HasPrefix(c.rest, `"`) {
		c.take(1)
		for char := c.take(1); char != `"` && !c.failed; char = c.take(1) {
			if char == `\` {
				char = c.take(1)
			}
			quoted.WriteString(char)
		}
	}
	c.until(']')
	return section, quoted.String()
}

// readValue reads to the end of the line, or of the lines that continue it.
func readValue(c *cursor) string {
	var value []byte
	quoted, end := false, 0 // spaces past end count only if more follows
	for char := c.take(1); char != "\n" && !c.failed; char = c.take(1) {
		switch {
		case !quoted && (char == "#" || char == ";"):
			c.until('\n')
			return string(value[:end])
		case !quoted && (char == " " || char == "\t"):
			if end > 0 {
				value = append(value, char...)
			}
			continue
		case char == `"`:
			quoted = !quoted
		case char == `\`:
			escaped := c.take(1)
			if i := strings.Index("ntb", escaped); i >= 0 {
				value = append(value, "\n\t\b"[i])
			} else if escaped != "\n" {
				value = append(value, escaped...)
			}
		default:
			value = append(value, char...)
		}
		end = len(value)
	}
	return string(value[:end])
}
