package git

import (
	"regexp"
	"slices"
	"strings"

	"guardfs/tests/harness"
)

const refusalPrefix = "guardfs: FS_STALE_VERSION: "

// refusals returns the lines from guardfs that have a code.
func refusals(r harness.Result) []string {
	return slices.DeleteFunc(r.Notices(), func(line string) bool { return !strings.HasPrefix(line, "guardfs: FS_") })
}

// mentions reports whether text has a fact as a whole word or words.
func mentions(text, fact string) bool {
	return regexp.MustCompile(`(^|[^\w-])` + regexp.QuoteMeta(fact) + `($|[^\w.-]|\.($|\W))`).MatchString(text)
}

// names ends the test unless text mentions each fact.
func (s *scene) names(text string, facts ...string) {
	s.Helper()
	for _, fact := range facts {
		if !mentions(text, fact) {
			s.Fatalf("want %q in: %s", fact, text)
		}
	}
}

// omits ends the test if text mentions one of the facts.
func (s *scene) omits(text string, facts ...string) {
	s.Helper()
	for _, fact := range facts {
		if mentions(text, fact) {
			s.Fatalf("want no %q in: %s", fact, text)
		}
	}
}

// fails runs a script that must fail and change nothing.
func (s *scene) fails(session harness.Session, script string) harness.Result {
	s.Helper()
	before := s.state()
	r := session.Sh(script).Fails()
	s.unchangedSince(before, r)
	return r
}

// refused runs a script that must fail, change nothing, and get one refusal
// that names the facts. It returns that line.
func (s *scene) refused(session harness.Session, script string, facts ...string) string {
	s.Helper()
	r := s.fails(session, script)
	lines := refusals(r)
	if len(lines) != 1 || !strings.HasPrefix(lines[0], refusalPrefix) {
		s.Fatalf("want one line that starts %q from: %s", refusalPrefix, r)
	}
	for _, fact := range facts {
		if !mentions(lines[0], fact) {
			s.Fatalf("want %q in the refusal of: %s", fact, r)
		}
	}
	return lines[0]
}

// allowed runs a script that must succeed with no refusal. It may get notices.
func (s *scene) allowed(session harness.Session, script string) harness.Result {
	s.Helper()
	return s.unrefused(session.Sh(script).Exits(0))
}

func (s *scene) unrefused(r harness.Result) harness.Result {
	s.Helper()
	if len(refusals(r)) > 0 {
		s.Fatalf("want no refusal from: %s", r)
	}
	return r
}

// keeps runs a script that must leave these files as they are, and name each.
// It returns all that guardfs said.
func (s *scene) keeps(session harness.Session, script string, names ...string) string {
	s.Helper()
	before := map[string]string{}
	for _, name := range names {
		before[name] = s.Read(s.path(name))
	}
	r := session.Sh(script)
	said := strings.Join(r.Notices(), "\n")
	for _, name := range names {
		if !s.Exists(s.path(name)) || s.Read(s.path(name)) != before[name] || !mentions(said, name) {
			s.Fatalf("want %s kept and named by: %s", name, r)
		}
	}
	s.idle()
	return said
}

// stashCommand runs to the end of its sentence.
var stashCommand = regexp.MustCompile("(git stash push .*?)(`|[.,;] |\\.?$)")

// suggestedStash returns the `git stash push` that a refusal gives.
func (s *scene) suggestedStash(line string) string {
	s.Helper()
	found := stashCommand.FindStringSubmatch(line)
	if found == nil {
		s.Fatalf("want a `git stash push` in: %s", line)
	}
	return found[1]
}
