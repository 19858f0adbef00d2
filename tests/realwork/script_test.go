package realwork

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// actor is who types a command: the user, or the session of that name.
type actor string

const user actor = "you"

// step is a command, and what it must do.
type step struct {
	place   string // file:line
	actor   actor
	command string
	output  []string
	status  int
}

type script struct {
	name  string
	files []txtar.File
	steps []step
}

var (
	promptLine = regexp.MustCompile(`^(you|alice|bob)\$ (.+)`)
	statusLine = regexp.MustCompile(`^\[exit (\d+)\]$`)
)

func readScripts(t *testing.T) (scripts []script) {
	t.Helper()
	paths, _ := filepath.Glob("testdata/day/*.txtar") // The pattern is valid.
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		s := script{name: strings.TrimSuffix(filepath.Base(path), ".txtar"), files: archive.Files}
		for i, line := range strings.Split(string(archive.Comment), "\n") {
			place := fmt.Sprintf("%s:%d", path, i+1)
			switch prompt := promptLine.FindStringSubmatch(line); {
			case line == "" || line[0] == '#':
			case prompt != nil:
				s.steps = append(s.steps, step{place: place, actor: actor(prompt[1]), command: prompt[2]})
			case len(s.steps) == 0:
				t.Fatalf("%s: want a command", place)
			default:
				s.steps[len(s.steps)-1].add(line)
			}
		}
		scripts = append(scripts, s)
	}
	return scripts
}

// add takes a line that follows the step's prompt.
func (s *step) add(line string) {
	if more, ok := strings.CutPrefix(line, ">"); ok {
		s.command += "\n" + strings.TrimPrefix(more, " ")
	} else if status := statusLine.FindStringSubmatch(line); status != nil {
		s.status, _ = strconv.Atoi(status[1]) // These are digits.
	} else {
		s.output = append(s.output, line)
	}
}

// count returns how many commands the sessions type, and how often the other one takes over.
func (s script) count() (commands, handovers int) {
	var last actor
	for _, step := range s.steps {
		if step.actor == user {
			continue
		}
		if commands++; last != "" && step.actor != last {
			handovers++
		}
		last = step.actor
	}
	return commands, handovers
}
