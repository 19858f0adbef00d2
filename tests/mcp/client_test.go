package mcp

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type args map[string]any

type result struct {
	IsError bool
	Content []struct{ Type, Text, Data, MimeType string }
	Tools   []struct {
		Name, Description string
		InputSchema       json.RawMessage
	}
}

func (r result) text() string { return r.Content[0].Text }

// client is the TypeScript client, connected to one server.
type client struct {
	w       *harness.World
	process *harness.Process
	input   io.WriteCloser
	output  *os.File
	lines   *bufio.Reader
}

// start starts a server whose session is named "model" and has these flags.
type start func(w *harness.World, flags ...string) *client

var placements = map[string]start{"inside a run": inside, "alone": alone}

func inside(w *harness.World, flags ...string) *client {
	return connect(w, slices.Concat([]string{"guardfs", "run", "--session", "model"}, flags, []string{"--"}), "guardfs", "mcp")
}

func alone(w *harness.World, flags ...string) *client {
	return connect(w, nil, append([]string{"guardfs", "mcp", "--session", "model"}, flags...)...)
}

// connect starts the client under a wrapper, and the client starts the server.
func connect(w *harness.World, wrapper []string, server ...string) *client {
	w.Helper()
	modules, err := harness.NodeModules()
	w.Must(err)
	node, err := exec.LookPath("node")
	w.Must(err)
	// The ordinary user may be unable to reach the checkout.
	script, err := os.ReadFile("testdata/client.cjs")
	w.Must(err)
	if !w.Exists(w.Dir + "/client.cjs") {
		w.Write(w.Dir+"/client.cjs", string(script))
	}
	return launch(w, slices.Concat([]string{"NODE_PATH=" + modules}, wrapper, []string{node, w.Dir + "/client.cjs"}, server)...)
}

// launch starts a program that answers each line with a line.
func launch(w *harness.World, argv ...string) *client {
	w.Helper()
	cmd := w.Command(argv[0], argv[1:]...)
	input, err := cmd.StdinPipe()
	w.Must(err)
	output, stdout, err := os.Pipe()
	w.Must(err)
	cmd.Stdout = stdout
	c := &client{w, w.Start(cmd), input, output, bufio.NewReader(output)}
	w.Must(stdout.Close())
	w.Cleanup(func() {
		input.Close()
		c.process.Wait()
		output.Close()
	})
	return c
}

func (c *client) receive() string {
	c.w.Helper()
	c.w.Must(c.output.SetReadDeadline(time.Now().Add(c.w.Patience)))
	line, err := c.lines.ReadString('\n')
	if err != nil {
		c.input.Close()
		c.w.Fatalf("no answer (%v) from %s", err, c.process.Wait())
	}
	return line
}

func (c *client) ask(request args) (r result) {
	c.w.Helper()
	c.w.Must(json.NewEncoder(c.input).Encode(request))
	c.w.Must(json.Unmarshal([]byte(c.receive()), &r))
	return r
}

func (c *client) call(tool string, a args) result {
	c.w.Helper()
	return c.ask(args{"name": tool, "arguments": a})
}

func (c *client) expect(tool string, a args, fails bool, pattern string) string {
	c.w.Helper()
	r := c.call(tool, a)
	if r.IsError != fails || !regexp.MustCompile("(?s)"+pattern).MatchString(r.text()) {
		c.w.Fatalf("%s %.200v: got error=%v %.2000q, want error=%v %q", tool, a, r.IsError, r.text(), fails, pattern)
	}
	return r.text()
}

// does expects a success that matches a regular expression.
func (c *client) does(tool string, a args, pattern string) string {
	c.w.Helper()
	return c.expect(tool, a, false, pattern)
}

// gives expects exactly these lines.
func (c *client) gives(tool string, a args, lines ...string) {
	c.w.Helper()
	c.expect(tool, a, false, "^"+regexp.QuoteMeta(strings.Join(lines, "\n"))+"\n?$")
}

// cannot expects an error that starts with a regular expression.
func (c *client) cannot(tool string, a args, pattern string) string {
	c.w.Helper()
	return c.expect(tool, a, true, "^"+pattern)
}
