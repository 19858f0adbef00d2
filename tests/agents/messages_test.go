package agents

import (
	"regexp"
	"strings"
)

// notices counts the lines in which guardfs speaks of the scene's file without refusing.
func (s *scene) notices(shown string) (count int) {
	for _, line := range regexp.MustCompile(`guardfs: .*`).FindAllString(shown, -1) {
		if strings.Contains(line, s.f) && !guardfsRefusal.MatchString(line) {
			count++
		}
	}
	return count
}

func toldOnce(s *scene) {
	s.do(s.sh("echo one"), s.sh("echo two"), s.sh("echo three"))
	s.check(s.notices(s.allShown()) == 1, "want one line about the change")
}

// These check what guardfs tells the model, so they have no bare form.
var messages = []scenario{
	{name: "a refusal has the diff", quick: true, play: stale(session, func(s *scene) {
		// Claude Code's own check would come first. An edit ends that.
		shown := s.do(s.edit(), s.rewrite())
		s.check(strings.Contains(shown, "FS_STALE_VERSION") && s.showsFunction(shown), "want a refusal with the neighbour's lines")
		s.check(!rawRefusal.MatchString(shown), "the tool ran")
		s.check(!refused(s.do(s.heredoc("cat > FILE", s.oldCopy+s.function+lastLine))), "the diff did not count as seen")
		s.want(s.oldCopy + s.function + lastLine)
	})},
	{name: "told once of a session", quick: true, play: stale(session, toldOnce)},
	{name: "told once of an editor", play: stale(editor, toldOnce)},
	{name: "told once of a subagent", play: stale(subAgent, toldOnce)},
	{name: "not told of its own change", play: func(s *scene) {
		s.do(s.read(), s.edit(), s.append(), s.sh("echo one"))
		s.check(s.notices(s.allShown()) == 0, "want no line about the file")
		s.want(s.oldCopy + lastLine)
	}},
	{name: "not told of an unread file", play: func(s *scene) {
		s.sessionAdds()
		s.do(s.sh("echo one"), s.sh("echo two"))
		s.check(s.notices(s.allShown()) == 0, "want no line about the file")
	}},
	{name: "a write outside names the flag", quick: true, play: func(s *scene) {
		s.w.Write("install.sh", "mkdir "+s.w.Outside+"/new\n")
		shown := s.do(s.sh("sh install.sh"))
		s.check(strings.Contains(shown, "FS_SANDBOX_DENIED") && strings.Contains(shown, "--writable "+s.w.Outside+","), "want the rule and the flag")
	}},
	{name: "guardfs diff observes", play: merges(session, command("guardfs diff FILE"), byHeredoc)},
	{name: "why gives the verdict", play: stale(session, func(s *scene) {
		s.check(strings.Contains(s.do(s.sh("head -3 FILE"), s.sh("guardfs why FILE")), "FS_STALE_VERSION"), "why foretold no refusal")
		s.check(refused(s.do(s.heredoc("cat > FILE", s.oldCopy))), "the write was not refused")
		s.check(!refused(s.do(s.read(), s.sh("guardfs why FILE"))), "why foretold a refusal after a read")
		s.do(s.heredoc("cat > FILE", s.oldCopy+s.function))
		s.want(s.oldCopy + s.function)
	})},
}
