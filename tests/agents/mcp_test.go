package agents

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"guardfs/tests/harness"
)

type arguments map[string]any

// server is an MCP server under `guardfs run`, spoken to over stdio.
type server struct {
	w       *harness.World
	process *harness.Process
	input   io.WriteCloser
	answers chan answer
	lastID  int
}

type answer struct {
	ID     int
	Error  json.RawMessage
	Result struct {
		IsError bool
		Content []struct{ Text string }
	}
}

// lines hands each complete line of output to a channel.
type lines struct {
	pending string
	to      chan<- answer
}

func (l *lines) Write(data []byte) (int, error) {
	for l.pending += string(data); strings.Contains(l.pending, "\n"); {
		var line string
		line, l.pending, _ = strings.Cut(l.pending, "\n")
		var a answer
		if json.Unmarshal([]byte(line), &a) == nil && a.ID != 0 {
			l.to <- a
		}
	}
	return len(data), nil
}

func serve(w *harness.World, command ...string) *server {
	w.Helper()
	cmd := w.Command("guardfs", append([]string{"run", "--no-net", "--"}, command...)...)
	s := &server{w: w, answers: make(chan answer, 1)}
	var err error
	s.input, err = cmd.StdinPipe()
	w.Must(err)
	cmd.Stdout = &lines{to: s.answers}
	s.process = w.Start(cmd)
	s.request("initialize", arguments{"protocolVersion": "2025-06-18", "capabilities": arguments{}, "clientInfo": arguments{"name": "test", "version": "1"}})
	w.Must(json.NewEncoder(s.input).Encode(arguments{"jsonrpc": "2.0", "method": "notifications/initialized"}))
	return s
}

func (s *server) request(method string, params arguments) answer {
	s.w.Helper()
	s.lastID++
	s.w.Must(json.NewEncoder(s.input).Encode(arguments{"jsonrpc": "2.0", "id": s.lastID, "method": method, "params": params}))
	s.w.Eventually("an answer to "+method, func() bool { return len(s.answers) > 0 })
	a := <-s.answers
	if a.Error != nil {
		s.w.Fatalf("%s %v: %s", method, params, a.Error)
	}
	return a
}

func (s *server) call(tool string, args arguments, fails bool, want string) {
	s.w.Helper()
	result := s.request("tools/call", arguments{"name": tool, "arguments": args}).Result
	if result.IsError != fails || !strings.Contains(fmt.Sprint(result.Content), want) {
		s.w.Fatalf("%s %v: got %+v, want %q", tool, args, result, want)
	}
}

func (s *server) does(tool string, args arguments, want string) {
	s.w.Helper()
	s.call(tool, args, false, want)
}

func (s *server) cannot(tool string, args arguments, errno string) {
	s.w.Helper()
	s.call(tool, args, true, errno)
}

func (s *server) end() harness.Result {
	s.w.Helper()
	s.w.Must(s.input.Close())
	return s.process.Wait()
}
