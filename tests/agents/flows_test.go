package agents

import (
	"fmt"
	"strings"
	"time"

	"guardfs/tests/agents/driver"
)

const lastLine = "# The end.\n"

func (s *scene) append() driver.Step { return s.sh("echo '# The end.' >> FILE") }

// sees takes a step that shows the file, then replaces the file.
func sees(step func(*scene) driver.Step, write func(*scene)) func(*scene) {
	return func(s *scene) {
		s.do(step(s))
		write(s)
		s.want(s.oldCopy)
	}
}

// merges takes a step that shows a neighbour's change, then writes a copy that has it.
func merges(neighbour func(*scene), step func(*scene) driver.Step, write func(*scene)) func(*scene) {
	return func(s *scene) {
		s.do(s.read())
		neighbour(s)
		s.oldCopy += s.function
		s.check(s.showsFunction(s.do(step(s))), "the change was not shown")
		write(s)
		s.want(s.oldCopy)
	}
}

// edits runs a command that makes the agent's usual change to a file that it has not read.
func edits(text string) func(*scene) { return sees(command(text), func(*scene) {}) }

// No step of an ordinary flow may be refused.
var flows = []scenario{
	// The ways to see a file.
	{name: "read then rewrite", quick: true, play: sees((*scene).read, func(s *scene) {
		time.Sleep(300 * time.Millisecond)
		byTool(s)
	})},
	{name: "read then rewrite all lines", play: func(s *scene) {
		s.do(s.read(), driver.Write(s.f, lastLine))
		s.want(lastLine)
	}},
	{name: "read then heredoc", quick: true, play: sees((*scene).read, byHeredoc)},
	{name: "read then python", play: sees((*scene).read, byPython)},
	{name: "read then edit", play: sees((*scene).read, func(s *scene) { s.do(s.edit()) })},
	{name: "cat then rewrite", play: sees(command("cat FILE"), byTool)},
	{name: "numbered lines then heredoc", play: sees(command("nl -ba FILE"), byHeredoc)},
	{name: "python prints then heredoc", quick: true, play: sees(command(`python3 -c 'print(open("FILE").read())'`), byHeredoc)},
	{name: "a failing command prints then heredoc", play: sees(command("cat FILE; exit 3"), byHeredoc)},
	{name: "window then rewrite", play: sees(func(s *scene) driver.Step { return driver.Window(s.f, 1, 10) }, byTool)},
	{name: "head then heredoc", play: sees(command("head -10 FILE"), byHeredoc)},
	{name: "cat of coloured text then heredoc", play: sees(func(s *scene) driver.Step {
		s.editorSaves("\x1b[31m" + s.hello + "\x1b[0m\n")
		return s.sh("cat FILE")
	}, byHeredoc)},
	{name: "a memory file", quick: true, memory: true, play: func(s *scene) {
		s.do(s.rewrite(), s.append())
		s.want(s.oldCopy + lastLine)
	}},

	// The agent's own changes.
	{name: "rewrite twice", play: func(s *scene) {
		s.do(s.read(), s.rewrite(), driver.Write(s.f, s.oldCopy+lastLine))
		s.want(s.oldCopy + lastLine)
	}},
	{name: "create edit rewrite", play: func(s *scene) {
		s.f = "new/" + s.f
		s.do(driver.Write(s.f, s.original), s.edit(), driver.Write(s.f, s.oldCopy+lastLine))
		s.want(s.oldCopy + lastLine)
	}},
	{name: "write format edit", quick: true, play: func(s *scene) {
		s.f = s.id + ".go"
		s.do(driver.Write(s.f, "package p\nconst a=1\n\nconst b = 2\n"), s.sh("gofmt -w FILE"), driver.Edit(s.f, "const b = 2", "const b = 3"))
		s.want("package p\n\nconst a = 1\n\nconst b = 3\n")
	}},
	{name: "grep edit append", quick: true, play: func(s *scene) {
		s.do(grepHello(s), s.edit(), s.append())
		s.want(s.oldCopy + lastLine)
	}},
	{name: "failed edit then edit", play: func(s *scene) {
		s.do(s.read(), failingEdit(s), s.edit())
		s.want(s.oldCopy)
	}},
	{name: "edit then heredoc", play: func(s *scene) {
		s.do(s.read(), s.edit(), s.heredoc("cat > FILE", s.oldCopy+lastLine))
		s.want(s.oldCopy + lastLine)
	}},
	{name: "checkout then edit", play: func(s *scene) {
		s.do(s.read(), driver.Write(s.f, s.original+lastLine), s.sh("git checkout FILE"), s.edit())
		s.want(s.oldCopy)
	}},
	{name: "rename then heredoc", play: func(s *scene) {
		s.do(s.read(), s.sh("mv FILE moved_FILE"))
		s.f = "moved_" + s.f
		byHeredoc(s)
		s.want(s.oldCopy)
	}},
	{name: "remove then create", play: func(s *scene) {
		s.do(s.read(), s.sh("rm FILE"), s.rewrite())
		s.want(s.oldCopy)
	}},
	{name: "rewrite at a permission prompt", play: func(s *scene) {
		s.do(s.read())
		s.atPrompt(s.rewrite(), func() {})
		s.want(s.oldCopy)
	}},

	// One command that reads and writes.
	{name: "sed in place", play: edits("sed -i s/hello/goodbye/ FILE")},
	{name: "python in place", play: edits(`python3 -c 'text = open("FILE").read(); open("FILE", "w").write(text.replace("hello", "goodbye"))'`)},
	{name: "filter and rename", quick: true, play: edits("sed s/hello/goodbye/ FILE > FILE.new && mv FILE.new FILE")},
	{name: "jq and rename", play: func(s *scene) {
		s.f = s.id + ".json"
		s.editorSaves(`{"n": 1}`)
		s.do(s.sh("jq -c '.n += 1' FILE > FILE.new && mv FILE.new FILE"))
		s.want(`{"n":2}` + "\n")
	}},
	{name: "sed then append", play: func(s *scene) {
		s.do(s.sh("sed -i s/hello/goodbye/ FILE; echo '# The end.' >> FILE"))
		s.want(s.oldCopy + lastLine)
	}},

	// Parallel calls.
	{name: "parallel reads then parallel writes", quick: true, play: func(s *scene) {
		g, h := "g_"+s.f, "h_"+s.f
		s.w.Write(g, s.define("g"))
		s.w.Write(h, s.define("h"))
		s.together(s.read(), driver.Read(g), driver.Shell("cat "+h))
		s.together(s.rewrite(), driver.Write(g, lastLine), s.heredoc("cat > "+h, lastLine))
		s.wanted = map[string]string{s.f: s.oldCopy, g: lastLine, h: lastLine}
	}},
	{name: "parallel edits of one file", play: func(s *scene) {
		s.do(s.read())
		s.together(s.edit(), s.addition(s.function))
		s.want(s.oldCopy + s.function)
	}},

	// A neighbour's change.
	{name: "edit beside a change", quick: true, play: func(s *scene) {
		s.do(s.read())
		s.sessionAdds()
		s.do(s.edit())
		s.want(s.oldCopy + s.function)
	}},
	{name: "sed beside a change", play: func(s *scene) {
		s.do(s.read())
		s.editorAdds()
		s.do(s.sh("sed -i s/hello/goodbye/ FILE"))
		s.want(s.oldCopy + s.function)
	}},
	{name: "edit its lines after git diff", quick: true, play: func(s *scene) {
		s.do(s.read())
		s.sessionAdds()
		s.check(s.showsFunction(s.do(s.sh("git diff FILE"))), "the change was not shown")
		s.do(driver.Edit(s.f, s.body("neighbour"), s.body("mine")))
		s.want(s.original + strings.Replace(s.function, s.body("neighbour"), s.body("mine"), 1))
	}},
	{name: "merge after reading again", play: merges(session, (*scene).read, byTool)},
	{name: "merge after git diff", play: merges(session, command("git diff FILE"), byHeredoc)},
	{name: "merge after tail", play: merges(editor, command("tail -5 FILE"), byHeredoc)},
	{name: "merge after a window that shows a shorter end", play: func(s *scene) {
		s.do(s.read())
		last := s.define(fmt.Sprint("step", functions-1))
		s.editorSaves(strings.TrimSuffix(s.original, last))
		s.oldCopy = strings.TrimSuffix(s.oldCopy, last)
		window := driver.Window(s.f, 30, 100)
		if s.agent == driver.Codex {
			window = s.sh("sed -n '30,$p' FILE")
		}
		sees(func(*scene) driver.Step { return window }, byHeredoc)(s)
	}},
	{name: "merge a subagents change", play: merges(subAgent, (*scene).read, byTool)},
	{name: "an editor saves the same text", play: sees((*scene).read, func(s *scene) {
		s.editorSaves(s.original)
		byTool(s)
	})},

	// Sub-agents.
	{name: "a subagent reads and rewrites", quick: true, play: func(s *scene) {
		s.delegate(s.read(), s.rewrite(), s.append())
		s.want(s.oldCopy + lastLine)
	}},
	{name: "a subagent only reads", play: sees((*scene).read, func(s *scene) {
		s.delegate(s.read())
		byTool(s)
	})},
	{name: "siblings edit at once", play: func(s *scene) {
		subs := s.main.Spawn(2)
		s.as(subs[0], s.read())
		s.as(subs[1], s.read())
		s.atOnce(subs, s.edit(), s.addition(s.function))
		s.join(subs...)
		s.want(s.oldCopy + s.function)
	}},
	{name: "siblings read at once and rewrite in turn", play: func(s *scene) {
		subs := s.main.Spawn(2)
		s.atOnce(subs, s.read(), s.read())
		s.as(subs[0], driver.Write(s.f, s.original+lastLine), s.rewrite())
		s.as(subs[1], s.read(), driver.Write(s.f, s.oldCopy+lastLine))
		s.join(subs...)
		s.want(s.oldCopy + lastLine)
	}},
	{name: "siblings run commands at once", play: func(s *scene) {
		g := "g_" + s.f
		s.w.Write(g, s.define("g"))
		subs := s.main.Spawn(2)
		s.atOnce(subs, s.sh("sleep 0.3; cat FILE"), s.sh("sleep 0.3; cat "+g))
		s.atOnce(subs, s.heredoc("sleep 0.3; cat > FILE", s.oldCopy), s.heredoc("sleep 0.3; cat > "+g, lastLine))
		s.join(subs...)
		s.wanted = map[string]string{s.f: s.oldCopy, g: lastLine}
	}},
}
