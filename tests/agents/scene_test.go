package agents

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"guardfs/tests/agents/driver"
	"guardfs/tests/harness"
)

// A scenario is a few steps of a conversation, on a file of its own.
type scenario struct {
	name string
	// quick puts it in the default run.
	quick bool
	// memory makes its file the agent's instructions.
	memory bool
	play   func(s *scene)
}

// A stage is one conversation, in which many scenarios play.
type stage struct {
	w       *harness.World
	agent   driver.Agent
	guarded bool
	main    *driver.Conversation
	// other is the neighbour's shell: another guardfs session, if the agent has one.
	other harness.Session
}

// A scene is a scenario at play.
type scene struct {
	*stage
	// f is a committed file that holds original. No other scene's file has any of its lines.
	f, id    string
	original string
	// hello is a line near the top, which the agent turns into goodbye. Its old copy is original with that change.
	hello, goodbye, oldCopy string
	// function is what the neighbour adds at the end.
	function string

	// shown is what each step showed a model. last is that of the latest tool call.
	shown []string
	last  string
	// precious is the text that a loss scenario must leave in f.
	precious string
	// merged, if set, has both changes. A loss scenario that ends with it needs no refusal.
	merged string
	// wanted is what an ordinary flow must leave in each file.
	wanted map[string]string
	// faults are the checks of its own that failed.
	faults []string
}

const functions = 12

func (st *stage) newScene(c scenario) *scene {
	id := regexp.MustCompile(`\W+`).ReplaceAllString(strings.ToLower(c.name), "_")
	s := &scene{stage: st, f: id + ".py", id: id, wanted: map[string]string{}}
	if c.memory {
		s.f = st.agent.MemoryFile()
	}
	s.hello, s.goodbye = fmt.Sprintf(`GREETING = "hello, %s"`, id), fmt.Sprintf(`GREETING = "goodbye, %s"`, id)
	s.original = fmt.Sprintf("# The module %s.\n\n%s\n", id, s.hello)
	for i := range functions {
		s.original += s.define(fmt.Sprint("step", i))
	}
	s.oldCopy = s.edited(s.original)
	s.function = s.define("neighbour")
	s.precious = s.function
	return s
}

// define returns a function's text, which begins with a blank line.
func (s *scene) define(name string) string {
	return fmt.Sprintf("\ndef %s_%s():\n%s\n", name, s.id, s.body(name))
}

func (s *scene) body(name string) string { return fmt.Sprintf(`    return "%s of %s"`, name, s.id) }

// edited returns text with the agent's usual change.
func (s *scene) edited(text string) string { return strings.Replace(text, s.hello, s.goodbye, 1) }

// The steps that most scenarios take.

func (s *scene) read() driver.Step    { return driver.Read(s.f) }
func (s *scene) edit() driver.Step    { return driver.Edit(s.f, s.hello, s.goodbye) }
func (s *scene) rewrite() driver.Step { return driver.Write(s.f, s.oldCopy) }

// sh is a shell command in which FILE stands for the scene's file.
func (s *scene) sh(command string) driver.Step {
	return driver.Shell(strings.ReplaceAll(command, "FILE", s.f))
}

// heredoc gives text to a command.
func (s *scene) heredoc(command, text string) driver.Step {
	return s.sh(command + " <<'EOF'\n" + text + "EOF")
}

// do takes each step in a turn of its own, and returns what the last one showed.
func (s *scene) do(steps ...driver.Step) string { return s.as(s.main, steps...) }

// as is do for a sub-agent.
func (s *scene) as(c *driver.Conversation, steps ...driver.Step) string {
	for _, step := range steps {
		s.note(c.Do(step))
	}
	return s.last
}

// together makes parallel calls.
func (s *scene) together(steps ...driver.Step) { s.note(s.main.Do(steps...)) }

// atOnce has each sub-agent take its step, all at the same time, and returns what each was shown.
func (s *scene) atOnce(subs []*driver.Conversation, steps ...driver.Step) (shown []string) {
	for i, sub := range subs {
		sub.Begin(steps[i])
	}
	for _, sub := range subs {
		shown = append(shown, s.note(sub.Finish()))
	}
	return shown
}

// delegate has a new sub-agent take the steps.
func (s *scene) delegate(steps ...driver.Step) {
	sub := s.main.Spawn(1)[0]
	s.as(sub, steps...)
	s.join(sub)
}

func (s *scene) join(subs ...*driver.Conversation) { s.shown = append(s.shown, s.main.Join(subs...)) }

func (s *scene) note(shown string) string {
	s.shown, s.last = append(s.shown, shown), shown
	return shown
}

func (s *scene) allShown() string { return strings.Join(s.shown, "\n") }

// account is a short form of all that was shown.
func (s *scene) account() (text string) {
	for i, shown := range s.shown {
		text += fmt.Sprintf("%d: %q\n", i+1, abridge(strings.ReplaceAll(shown, s.w.Workspace+"/", ""), 700))
	}
	return text
}

// The neighbours. Each adds s.function.

func (s *scene) sessionAdds() {
	s.w.Write(s.w.Outside+"/addition", s.function)
	s.other.Sh("cat " + s.f + ` > /dev/null; cat "$OUTSIDE/addition" >> ` + s.f).OK()
}

func (s *scene) editorAdds() { s.editorSaves(s.w.Read(s.f) + s.function) }

// editorSaves replaces the file behind the mount.
func (s *scene) editorSaves(content string) {
	s.w.Write(s.f+"~", content)
	s.w.Sh("mv " + s.f + "~ " + s.f).OK()
}

func (s *scene) subAgentAdds() {
	s.delegate(s.read(), s.addition(s.function))
	s.check(strings.Contains(s.w.Read(s.f), s.function), "the sub-agent could not add its function")
}

// addition is an edit that puts a function after the original ones.
func (s *scene) addition(function string) driver.Step {
	end := s.body(fmt.Sprint("step", functions-1))
	return driver.Edit(s.f, end, end+"\n"+strings.TrimSuffix(function, "\n"))
}

// approver keeps a permission prompt open for five seconds.
const approver = `touch "$TMPDIR/prompt"; sleep 5; rm "$TMPDIR/prompt"`

// atPrompt takes a step that needs approval, and calls meanwhile while its prompt is open.
func (s *scene) atPrompt(step driver.Step, meanwhile func()) {
	s.main.Begin(step)
	s.w.Eventually("a permission prompt", func() bool { return s.w.Exists(s.w.Temp + "/prompt") })
	// Any hook that began beside the approver has ended by then.
	time.Sleep(time.Second)
	meanwhile()
	s.note(s.main.Finish())
}

// want states the final content of the scene's file.
func (s *scene) want(content string) { s.wanted[s.f] = content }

func (s *scene) check(holds bool, fault string) {
	if !holds {
		s.faults = append(s.faults, fault)
	}
}

var (
	guardfsRefusal = regexp.MustCompile(`FS_STALE_VERSION|FS_NOT_OBSERVED`)
	// ownRefusal is an agent's own check. Each refuses an edit of nothing, and Claude Code some stale writes.
	ownRefusal = regexp.MustCompile(`File (has been modified|content has changed) since|File has not been read|[Ff]ile already exists|oldString cannot be empty`)
	// rawRefusal is how programs and agents report the mount's errno.
	rawRefusal = regexp.MustCompile(`ESTALE|Stale file handle|system error -116|approval request failed|Failed to write file|FileSystem\.writeFile`)
)

func refused(shown string) bool {
	return guardfsRefusal.MatchString(shown) || ownRefusal.MatchString(shown) || rawRefusal.MatchString(shown)
}

// showsFunction reports whether the neighbour's lines are in shown.
func (s *scene) showsFunction(shown string) bool {
	return strings.Contains(shown, "def neighbour_"+s.id) && strings.Contains(shown, "neighbour of "+s.id)
}
