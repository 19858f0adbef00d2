package confine

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"guardfs/containment/sandbox"
)

const (
	// maxExplained is how many rules one output is told, and maxComplaints how many of its lines are looked into.
	maxExplained, maxComplaints = 3, 50
	maxComplaint                = 1024
)

// pathInLine matches a path in quotes, or one that starts with a slash or dots. The
// line's first word is the complaining program.
const pathInLine = "['\"`‘](\\.{0,2}/[^'\"`’]*)['\"`’]|\\s(\\.{0,2}/[^\\s'\"]*[^\\s'\":,;)])"

// Explain returns the rules behind the failed writes outside the workspace that a
// command's output complains of. The kernel refuses those, with no word of guardfs.
func Explain(output, dir string, view sandbox.View) (lines []string) {
	symptoms := []string{"read-only file system", "erofs"}
	doubt := ""
	if view.Backend == sandbox.Landlock {
		symptoms, doubt = append(symptoms, "permission denied", "eacces"), "if that was a write: "
	}
	var paths *regexp.Regexp
	var told []string
	complaints := 0
	for line := range strings.Lines(output) {
		lower := strings.ToLower(line)
		if len(line) > maxComplaint || !slices.ContainsFunc(symptoms, func(s string) bool { return strings.Contains(lower, s) }) {
			continue
		}
		if complaints++; complaints > maxComplaints || len(lines) == maxExplained {
			break
		} else if paths == nil {
			paths = regexp.MustCompile(pathInLine)
		}
		// A copy or a move names its target last.
		matches := paths.FindAllStringSubmatch(line, -1)
		if len(matches) == 0 {
			continue
		}
		path := strings.Join(matches[len(matches)-1][1:], "")
		if !filepath.IsAbs(path) {
			path = dir + "/" + path
		}
		if why := Why(view.At(path)); !why.Allowed && !slices.Contains(told, why.Rule+why.Message) {
			told = append(told, why.Rule+why.Message)
			lines = append(lines, fmt.Sprintf("guardfs: %s%s: %s cannot be written: %s: %s Only the user can change that.", doubt, why.Code, why.Path, why.Rule, why.Message))
		}
	}
	return lines
}
