package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"guardfs/internal/control/client"
	"guardfs/internal/rules/policy"
)

// action is what an operation times. It leaves its own preparation out.
type action func(ctx context.Context, p *project) (timing, error)

func stopwatch(work func() (string, error)) (timing, error) {
	began := time.Now()
	text, err := work()
	return timing{Wall: time.Since(began), Output: []byte(text)}, err
}

// cli runs guardfs.
func cli(args ...string) action {
	return func(ctx context.Context, p *project) (timing, error) {
		cmd := p.guardfs(ctx, each(args, p.expand)...)
		return stopwatch(func() (string, error) { return output(cmd) })
	}
}

// counted replaces an action's output with how often it has a text.
func counted(do action, text string) action {
	return func(ctx context.Context, p *project) (timing, error) {
		got, err := do(ctx, p)
		got.Output = strconv.AppendInt(nil, int64(strings.Count(string(got.Output), text)), 10)
		return got, err
	}
}

// following times the second action alone.
func following(first, second action) action {
	return func(ctx context.Context, p *project) (timing, error) {
		if got, err := first(ctx, p); err != nil {
			return got, err
		}
		return second(ctx, p)
	}
}

// send makes a request on a new connection. The caller closes the answer.
func (p *project) send(ctx context.Context, method, target, body string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, "http://guardfs/v1/"+p.expand(target), strings.NewReader(p.expand(body)))
	if err != nil {
		return nil, err
	}
	transport := http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", p.socket)
	}}
	response, err := transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s: %q", response.Status, tail(string(text)))
	}
	return response.Body, nil
}

// request asks the socket, from outside any run.
func request(method, target, body string) action {
	return func(ctx context.Context, p *project) (timing, error) {
		return stopwatch(func() (string, error) {
			answer, err := p.send(ctx, method, target, body)
			if err != nil {
				return "", err
			}
			defer answer.Close()
			text, err := io.ReadAll(answer)
			return string(text), err
		})
	}
}

// firstEvent times subscribing, an action, and the arrival of its event.
func firstEvent(cause action) action {
	return func(ctx context.Context, p *project) (timing, error) {
		return stopwatch(func() (string, error) {
			events, err := p.send(ctx, http.MethodGet, "events", "")
			if err != nil {
				return "", err
			}
			defer events.Close()
			if _, err := cause(ctx, p); err != nil {
				return "", err
			}
			return bufio.NewReader(events).ReadString('\n')
		})
	}
}

// startRun needs a process of its own, since one whose run is over has no rights.
func startRun(ctx context.Context, p *project) (got timing, err error) {
	text, err := output(p.command(ctx, p.backing, p.work.bench(), "join", p.socket, p.backing))
	if err == nil {
		err = json.Unmarshal([]byte(text), &got)
	}
	return got, err
}

// join is the "join" helper. It starts a run and ends it.
func join(args []string) error {
	if len(args) != 2 {
		return errors.New("usage: bench join SOCKET WORKSPACE")
	}
	rules, err := policy.Load(policy.Sources{Workspace: args[1]})
	if err != nil {
		return err
	}
	got, err := stopwatch(func() (string, error) {
		run, err := client.Client{Socket: args[0]}.StartRun("", rules, client.RunEvents{})
		if err != nil {
			return "", err
		}
		defer run.End()
		return run.Session, nil
	})
	return errors.Join(err, json.NewEncoder(os.Stdout).Encode(got))
}

func (p *project) startMCP(ctx context.Context) (*mcp.ClientSession, error) {
	server := &mcp.CommandTransport{Command: p.guardfs(ctx, "mcp", "--session", "agent")}
	return mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(ctx, server, nil)
}

// handshake times the MCP server's start.
func handshake(ctx context.Context, p *project) (timing, error) {
	began := time.Now()
	session, err := p.startMCP(ctx)
	if err != nil {
		return timing{}, err
	}
	got := timing{Wall: time.Since(began), Output: []byte(session.InitializeResult().ServerInfo.Name)}
	return got, session.Close()
}

// tool times the first call to a new MCP server, in the session "agent".
func tool(name, arguments string) action {
	return func(ctx context.Context, p *project) (timing, error) {
		session, err := p.startMCP(ctx)
		if err != nil {
			return timing{}, err
		}
		got, err := stopwatch(func() (string, error) {
			result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(p.expand(arguments))})
			if err != nil {
				return "", err
			}
			return resultText(result)
		})
		return got, errors.Join(err, session.Close())
	}
}

// resultText has an image's type in the place of the image.
func resultText(result *mcp.CallToolResult) (text string, err error) {
	for _, part := range result.Content {
		switch part := part.(type) {
		case *mcp.TextContent:
			text += part.Text
		case *mcp.ImageContent:
			text += part.MIMEType
		}
	}
	if result.IsError {
		err = errors.New(tail(text))
	}
	return text, err
}
