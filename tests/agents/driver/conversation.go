package driver

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"guardfs/tests/agents/mock"
	"guardfs/tests/harness"
)

// Options say how an agent starts.
type Options struct {
	// Guarded starts it as `guardfs run -- AGENT`.
	Guarded bool
	// FullScreen starts its interactive form, under tmux.
	FullScreen bool
	// Asks makes a full-screen agent ask the user before a tool writes. See [Conversation.DoAtPrompt].
	Asks bool
	// Resumes goes on with the latest conversation, in the headless form.
	Resumes bool
	// Prefix goes before the whole command line, RunFlags after `guardfs run`, and Flags after the agent's name.
	Prefix, RunFlags, Flags []string
	// Prompt is added to the first prompt.
	Prompt string
	// Hook is a shell command that the user's settings run before each tool, with the call on its input.
	Hook string
	// Approver is a shell command that stands for the user at a permission prompt, and approves by ending.
	// Claude Code runs it as its --permission-prompt-tool. The other agents' headless
	// commands have no prompt, so there it is a hook of the user's. See [NeedsApproval].
	Approver string
}

// launch is one start of an agent.
type launch struct {
	w       *harness.World
	agent   Agent
	server  *mock.Server
	process *harness.Process
	spawned atomic.Int64
	// terminal is nil unless the agent is full-screen.
	*terminal
}

// Conversation is an agent's or a sub-agent's exchange with the model.
type Conversation struct {
	*launch
	model *mock.Conversation
	// pending is the request that the next step answers.
	pending *mock.Request
}

// Start starts the agent in the workspace, and waits for its first request.
func Start(w *harness.World, agent Agent, o Options) *Conversation {
	w.Helper()
	Install(w)
	l := &launch{w: w, agent: agent, server: &mock.Server{Record: recorder(w)}}
	c := &Conversation{launch: l, model: l.server.NewConversation()}
	arguments, environment := agent.configure(w, o, strings.TrimSpace(c.model.Marker+" "+o.Prompt))
	if o.Resumes {
		arguments = agent.resuming(arguments)
	}
	line := slices.Concat([]string{agent.Name()}, o.Flags, arguments)
	if o.Guarded {
		// This starts the daemon outside the agent's namespaces.
		w.Session()
		line = slices.Concat([]string{"guardfs", "run"}, o.RunFlags, []string{"--"}, line)
	}
	line = slices.Concat(o.Prefix, line)
	cmd := w.Command(line[0], line[1:]...)
	cmd.Env = slices.Concat(cmd.Env, environment, []string{"SHELL=/bin/bash"})
	var listener net.Listener
	if o.FullScreen {
		l.terminal, l.process, listener = startInTerminal(w, cmd)
	} else {
		l.process, listener = w.StartOffline(cmd)
	}
	server := &http.Server{Handler: l.server}
	go func() { _ = server.Serve(listener) }() // It ends with Close.
	w.Cleanup(func() { w.Must(server.Close()) })
	c.await()
	return c
}

func recorder(w *harness.World) func(path string, body []byte) {
	dir := os.Getenv("GUARDFS_TEST_RECORD")
	if dir == "" {
		return nil
	}
	dir = filepath.Join(dir, w.Name())
	w.Must(os.MkdirAll(dir, 0o755))
	var count atomic.Int64
	return func(path string, body []byte) {
		if err := os.WriteFile(fmt.Sprintf("%s/%04d-%s.json", dir, count.Add(1), filepath.Base(path)), body, 0o644); err != nil {
			w.Error(err)
		}
	}
}

// Shown returns what the model has been shown since its last answer.
func (c *Conversation) Shown() string { return c.pending.Shown }

// Do makes the calls, in parallel if there are several, and returns what the model is shown next.
func (c *Conversation) Do(steps ...Step) string {
	c.w.Helper()
	c.Begin(steps...)
	return c.Finish()
}

// Begin is [Conversation.Do] without the wait. Call [Conversation.Finish] next.
func (c *Conversation) Begin(steps ...Step) {
	var reply mock.Reply
	for _, step := range steps {
		reply.Calls = append(reply.Calls, step(c))
	}
	c.pending.Answer(reply)
}

// Finish waits for the results of the calls that were begun last.
func (c *Conversation) Finish() string {
	c.w.Helper()
	c.await()
	return c.Shown()
}

// permissionPrompt matches each agent's question, where Enter approves.
var permissionPrompt = regexp.MustCompile(`Do you want to |Would you like to make|Apply this change|Permission required`)

// DoAtPrompt is [Conversation.Do] for a step that a full-screen agent asks about.
// If it does ask, the user approves once meanwhile has returned.
func (c *Conversation) DoAtPrompt(step Step, meanwhile func()) string {
	c.w.Helper()
	c.Begin(step)
	c.pending = nil
	c.w.Eventually("a permission prompt or a result", func() bool {
		select {
		case c.pending = <-c.model.Requests:
			return true
		default:
			return permissionPrompt.MatchString(c.Screen())
		}
	})
	if c.pending == nil {
		meanwhile()
		c.Press("Enter")
		c.await()
	}
	return c.Shown()
}

func (c *Conversation) await() {
	c.w.Helper()
	for deadline := time.Now().Add(c.w.Patience); ; {
		select {
		case c.pending = <-c.model.Requests:
			return
		case <-c.process.Exited():
			c.w.Fatalf("the agent ended before its next request: %s", c.process)
		case <-time.After(time.Second):
		}
		late := time.Now().After(deadline)
		if c.terminal != nil && (late || c.ended()) {
			c.w.Fatalf("no request came, and the screen shows:\n%s", c.tmux("capture-pane", "-p", "-S", "-30").Stdout)
		}
		if late {
			c.w.Fatalf("no request in %v from: %s", c.w.Patience, c.process)
		}
	}
}

// Spawn starts sub-agents that run at once. The parent takes no step until [Conversation.Join].
func (c *Conversation) Spawn(count int) []*Conversation {
	c.w.Helper()
	var subs []*Conversation
	var steps []Step
	for range count {
		sub := &Conversation{launch: c.launch, model: c.server.NewConversation()}
		subs = append(subs, sub)
		steps = append(steps, Raw(c.agent.spawn(fmt.Sprint("sub", c.spawned.Add(1)), sub.model.Marker)))
	}
	c.Begin(steps...)
	for _, sub := range subs {
		sub.await()
	}
	return subs
}

// Join ends the sub-agents of the last [Conversation.Spawn], and returns what the parent is shown next.
func (c *Conversation) Join(subs ...*Conversation) string {
	c.w.Helper()
	const report = "The task is finished."
	for _, sub := range subs {
		sub.pending.Answer(c.agent.finish(report))
	}
	shown := c.Finish()
	for deadline := time.Now().Add(c.w.Patience); strings.Count(shown, report) < len(subs); {
		agent, waits := c.agent.(waiter)
		if !waits || time.Now().After(deadline) {
			c.w.Fatalf("a sub-agent's report is missing from: %s", shown)
		}
		shown += "\n" + c.Do(Raw(agent.wait()))
	}
	return shown
}

// Yield ends the model's turn. A full-screen agent then waits for the user.
func (c *Conversation) Yield() {
	c.w.Helper()
	if c.pending == nil {
		return
	}
	const lastWords = "That is all."
	c.pending.Answer(mock.Reply{Text: lastWords})
	c.pending = nil
	if c.terminal != nil {
		c.AwaitScreen(lastWords)
	}
}

// End ends the model's turn, and waits for the agent to exit.
func (c *Conversation) End() harness.Result {
	c.w.Helper()
	c.Yield()
	return c.Quit()
}

// Quit is [Conversation.End] once the turn is over.
func (c *Conversation) Quit() harness.Result {
	c.w.Helper()
	if c.terminal != nil {
		c.quit()
	}
	return c.process.Wait().Exits(0)
}

// Model returns the model that the waiting request names in its body.
func (c *Conversation) Model() string {
	var request struct{ Model string }
	c.w.Must(json.Unmarshal(c.pending.Body, &request))
	return request.Model
}
