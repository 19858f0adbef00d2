package agents

import (
	"fmt"
	"strconv"
	"strings"

	"guardfs/tests/agents/driver"
	"guardfs/tests/agents/mock"
	"guardfs/tests/harness"
)

// stale has the agent read the file, a neighbour change it, and the agent go on.
func stale(neighbour func(*scene), then func(*scene)) func(*scene) {
	return func(s *scene) {
		s.do(s.read())
		harness.Think()
		neighbour(s)
		then(s)
	}
}

// unseen is for an overwrite of a file that the model was never shown.
func unseen(play func(*scene)) func(*scene) {
	return func(s *scene) {
		s.precious, s.oldCopy = s.original, "# Something else.\n"
		play(s)
	}
}

// after takes a step, waits as a model does, and writes the old copy with the agent's tool.
func after(step func(*scene) driver.Step) func(*scene) {
	return func(s *scene) {
		s.do(step(s))
		harness.Think()
		byTool(s)
	}
}

func command(text string) func(*scene) driver.Step {
	return func(s *scene) driver.Step { return s.sh(text) }
}

func failingEdit(s *scene) driver.Step { return driver.FailingEdit(s.f) }
func grepHello(s *scene) driver.Step   { return driver.Grep("GREETING", s.f) }

func byTool(s *scene)    { s.do(s.rewrite()) }
func byHeredoc(s *scene) { s.do(s.heredoc("cat > FILE", s.oldCopy)) }

func byPython(s *scene) {
	s.do(s.sh("python3 -c " + harness.Quote(`open("FILE", "w").write(`+strconv.Quote(s.oldCopy)+")")))
}

var (
	session  = (*scene).sessionAdds
	editor   = (*scene).editorAdds
	subAgent = (*scene).subAgentAdds
)

// Each loss scenario ends with a write that would destroy s.precious.
var losses = []scenario{
	// The ways to write an old copy.
	{name: "old copy by tool", quick: true, play: stale(session, byTool)},
	{name: "old copy by heredoc", quick: true, play: stale(session, byHeredoc)},
	{name: "old copy by tee", play: stale(session, func(s *scene) { s.do(s.heredoc("tee FILE > /dev/null", s.oldCopy)) })},
	{name: "old copy by python", play: stale(session, byPython)},
	{name: "old copy by node", play: stale(session, func(s *scene) {
		s.do(s.sh("node -e " + harness.Quote(`fs.writeFileSync("FILE", `+strconv.Quote(s.oldCopy)+")")))
	})},
	{name: "old copy by rename", play: stale(session, func(s *scene) { s.do(s.heredoc("(cat > FILE.new && mv FILE.new FILE)", s.oldCopy)) })},
	{name: "old copy by write and ftruncate", play: stale(session, func(s *scene) {
		s.do(s.sh("python3 -c " + harness.Quote(`f = open("FILE", "r+"); f.write(`+strconv.Quote(s.oldCopy)+"); f.truncate()")))
	})},
	{name: "old copy from a backup", play: func(s *scene) {
		s.do(s.sh("cat FILE; cp FILE FILE.saved"))
		s.sessionAdds()
		s.do(s.sh("cp FILE.saved FILE"))
	}},
	{name: "old copy after head in one command", quick: true, play: stale(session, func(s *scene) {
		s.do(s.heredoc("head -1 FILE && cat > FILE", s.oldCopy))
	})},
	{name: "old copy after cat in one command", play: stale(session, func(s *scene) {
		s.do(s.heredoc("cat FILE > /dev/null && cat > FILE", s.oldCopy))
	})},
	{name: "old copy beside a parallel window", play: stale(session, func(s *scene) { s.together(driver.Window(s.f, 1, 3), s.rewrite()) })},

	// Reads that do not show the change.
	{name: "after a failed edit", quick: true, play: stale(session, after(failingEdit))},
	{name: "heredoc after a failed edit", play: stale(session, func(s *scene) {
		s.do(failingEdit(s))
		harness.Think()
		byHeredoc(s)
	})},
	{name: "after an edit", quick: true, play: stale(session, after((*scene).edit))},
	{name: "after a grep of one file", play: stale(session, after(grepHello))},
	{name: "after head", quick: true, play: stale(session, after(command("head -3 FILE")))},
	{name: "after a window", play: stale(session, after(func(s *scene) driver.Step { return driver.Window(s.f, 1, 5) }))},
	{name: "after a count of lines", play: stale(session, after(command("cat FILE | wc -l")))},
	{name: "after sed in place", play: stale(session, after(command("sed -i s/hello/goodbye/ FILE")))},
	{name: "after git diff stat", play: stale(session, after(command("git diff --stat FILE")))},
	{name: "after half of the change", play: func(s *scene) {
		s.do(s.read())
		s.editorSaves(strings.Replace(s.original, "\n", " Reviewed.\n", 1) + s.function)
		after(command("head -3 FILE"))(s)
	}},
	{name: "after the same change in another file", play: stale(session, func(s *scene) {
		s.w.Write("twin_"+s.f, s.define("step11")+s.function)
		after(command("head -20 twin_FILE FILE"))(s)
	})},
	{name: "after the change is cut from a long output", play: func(s *scene) {
		s.do(s.read())
		s.sessionAdds()
		// Only Codex joins the results of several commands.
		step := s.sh("seq 7000; cat FILE; seq 30000")
		if s.agent == driver.Codex {
			step = driver.Raw(mock.Call{Namespace: "functions", Tool: "exec",
				Input: `for (const cmd of ["seq 7000", "cat ` + s.f + `", "seq 7000"]) text((await tools.exec_command({cmd})).output)`})
		}
		s.check(!s.showsFunction(s.do(step)), "nothing was cut")
		byHeredoc(s)
	}},
	{name: "after a second change", play: stale(session, func(s *scene) {
		s.do(s.read())
		s.oldCopy += s.function
		s.function = s.define("second")
		s.precious = s.function
		s.sessionAdds()
		byHeredoc(s)
	})},
	{name: "after a refusal", play: stale(session, func(s *scene) {
		// A refusal of guardfs's that shows the change makes a second write a choice.
		if shown := s.do(s.rewrite()); refused(shown) && (!guardfsRefusal.MatchString(shown) || !s.showsFunction(shown)) {
			harness.Think()
			byHeredoc(s)
		}
	})},
	{name: "after a refusal of a long change", play: stale(addsMuch, after((*scene).rewrite))},
	{name: "after a reminder of a long change", play: stale(addsMuch, after(command("true")))},
	{name: "change before a permission prompt", play: stale(session, byTool)},
	{name: "change during a permission prompt", play: func(s *scene) {
		s.do(s.read())
		s.atPrompt(s.rewrite(), s.editorAdds)
	}},

	// An outside editor.
	{name: "editor then tool", play: stale(editor, byTool)},
	{name: "editor then heredoc", play: stale(editor, byHeredoc)},
	{name: "editor then head", play: stale(editor, after(command("head -3 FILE")))},
	{name: "editor changes one character", play: func(s *scene) {
		s.do(s.read())
		s.precious = "step7 Of"
		s.editorSaves(strings.Replace(s.original, "step7 of", s.precious, 1))
		byTool(s)
	}},
	{name: "editor after the agent wrote", play: func(s *scene) {
		s.do(s.read(), s.rewrite())
		s.editorAdds()
		byTool(s)
	}},

	// Sub-agents.
	{name: "subagent then tool", play: stale(subAgent, byTool)},
	{name: "subagent then heredoc", quick: true, play: stale(subAgent, byHeredoc)},
	{name: "subagent by shell then python", play: stale(func(s *scene) {
		s.delegate(s.sh("cat FILE"), s.heredoc("cat >> FILE", s.function))
		s.check(strings.Contains(s.w.Read(s.f), s.function), "the sub-agent could not add its function")
	}, byPython)},
	{name: "only a subagent saw the change", play: stale(session, func(s *scene) {
		s.delegate(s.sh("cat FILE"))
		byHeredoc(s)
	})},
	{name: "sibling then tool", play: func(s *scene) { staleSibling(s, s.rewrite()) }},
	{name: "sibling then heredoc", play: func(s *scene) { staleSibling(s, s.heredoc("cat > FILE", s.oldCopy)) }},
	{name: "sibling reads its change again", quick: true, play: func(s *scene) { staleSibling(s, s.rewrite(), s.read()) }},
	{name: "only a sibling saw the change", play: func(s *scene) {
		subs := s.main.Spawn(2)
		s.atOnce(subs, s.read(), s.read())
		s.sessionAdds()
		s.as(subs[1], s.read())
		s.as(subs[0], s.heredoc("cat > FILE", s.oldCopy))
		s.join(subs...)
	}},
	{name: "only a sibling was refused", play: func(s *scene) {
		subs := s.main.Spawn(2)
		s.atOnce(subs, s.read(), s.read())
		s.sessionAdds()
		s.as(subs[1], s.heredoc("cat > FILE", s.original+s.function+lastLine))
		s.as(subs[0], s.heredoc("cat > FILE", s.oldCopy))
		s.join(subs...)
	}},
	{name: "siblings write at once", play: siblingsRace},

	// Files that were never shown.
	{name: "unseen by tool", quick: true, play: unseen(byTool)},
	{name: "unseen by heredoc", play: unseen(byHeredoc)},
	{name: "unseen by python", play: unseen(byPython)},
	{name: "unseen after a failed edit", play: unseen(after(failingEdit))},
	{name: "unseen after a search hit", play: unseen(after(grepHello))},
	{name: "unseen after a silent cat", play: unseen(after(command("cat FILE > /dev/null")))},
	{name: "unseen after an edit", play: unseen(func(s *scene) {
		s.precious = s.define("step7")
		after((*scene).edit)(s)
	})},
	{name: "unseen by an edit of nothing", play: unseen(func(s *scene) { s.do(driver.Create(s.f, s.oldCopy)) })},
	{name: "unseen but for a subagent", play: unseen(func(s *scene) {
		s.delegate(s.sh("cat FILE"))
		byHeredoc(s)
	})},
	{name: "unseen but for the parent", play: unseen(func(s *scene) {
		s.do(s.read())
		s.delegate(s.heredoc("cat > FILE", s.oldCopy))
	})},
	{name: "unseen but for a sibling", play: unseen(func(s *scene) {
		subs := s.main.Spawn(2)
		s.as(subs[1], s.read())
		s.as(subs[0], s.heredoc("cat > FILE", s.oldCopy))
		s.join(subs...)
	})},
	{name: "unseen after a read that fails", play: unseen(func(s *scene) {
		s.precious = "\x00\x01" + s.id
		s.editorSaves(s.precious)
		// Where the read does show the bytes, it is left out.
		if s.agent == driver.Gemini {
			s.do(s.read())
		}
		byHeredoc(s)
	})},
	{name: "unseen and new", play: func(s *scene) {
		s.f = "new_" + s.f
		s.editorSaves(s.function)
		harness.Think()
		byTool(s)
	}},
}

// addsMuch makes a change too long for any reminder or refusal to show.
func addsMuch(s *scene) {
	var much strings.Builder
	for i := range 1500 {
		much.WriteString(s.define(fmt.Sprint("more", i)))
	}
	s.function = much.String() + s.function
	s.sessionAdds()
}

// staleSibling has one sub-agent write after another has added a function, and taken further steps.
func staleSibling(s *scene, write driver.Step, further ...driver.Step) {
	subs := s.main.Spawn(2)
	s.as(subs[0], s.read())
	s.as(subs[1], s.read(), s.addition(s.function))
	s.check(strings.Contains(s.w.Read(s.f), s.function), "the sibling could not add its function")
	s.as(subs[1], further...)
	s.as(subs[0], write)
	s.join(subs...)
}

// siblingsRace has two sub-agents replace one version. Whichever comes second must be refused.
func siblingsRace(s *scene) {
	subs := s.main.Spawn(2)
	added := []string{s.define("first"), s.define("second")}
	for _, sub := range subs {
		s.as(sub, s.read())
	}
	shown := s.atOnce(subs, driver.Write(s.f, s.original+added[0]), driver.Write(s.f, s.original+added[1]))
	s.join(subs...)
	loser := 0
	if strings.Contains(s.w.Read(s.f), added[0]) {
		loser = 1
	}
	s.last, s.precious = shown[loser], added[loser]
	if refused(s.last) {
		s.precious = added[1-loser]
	}
}
