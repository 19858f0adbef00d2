package tools

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control/client"
	"guardfs/internal/rules/policy"
	"guardfs/internal/rules/protect"
)

// Config is what a server starts with.
type Config struct {
	// Workspaces are those of its run. The first holds the current directory.
	Workspaces []Workspace
	// Version is the server's own, for clients.
	Version string
}

// Workspace is one as the server's run sees it.
type Workspace struct {
	Place Place
	// Mount is where this process reaches the workspace's mount.
	Mount  string
	Client client.Client
	// Hidden holds the run's protect.hidden patterns.
	Hidden []string
}

type toolbox struct {
	place   Place
	mount   *os.File
	files   client.Files
	protect *protect.Rules
	// changing keeps a client's parallel changes from making each other stale.
	changing sync.Mutex
}

const instructions = "File tools for a workspace that other people and agents change too. " +
	"Read a file before you change it. Paths are relative to the current directory, or absolute."

// Serve answers the client until its input ends.
func Serve(ctx context.Context, config Config, in io.ReadCloser, out io.Writer) error {
	var toolboxes []*toolbox
	for _, w := range config.Workspaces {
		mount, err := os.Open(w.Mount)
		if err != nil {
			return err
		}
		defer mount.Close()
		t := &toolbox{place: w.Place, mount: mount, files: w.Client.Files(), protect: protect.New(policy.Protect{Hidden: w.Hidden}, w.Place.Workspace)}
		defer t.files.Close()
		toolboxes = append(toolboxes, t)
	}

	s := server{
		mcp.NewServer(&mcp.Implementation{Name: "guardfs", Version: config.Version}, &mcp.ServerOptions{
			Instructions: instructions,
			Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
		}),
		newStdio(in, out), toolboxes,
	}
	add(s, "read", looks, asText((*toolbox).read),
		"Read a text file as numbered lines: up to 2000 lines or 64 KiB a call, and 2000 bytes of a line. Use offset for more.")
	add(s, "read_image", looks, (*toolbox).readImage,
		"Look at a PNG, JPEG, GIF or WebP image of up to 5 MiB.")
	add(s, "write", changes, asText((*toolbox).write),
		"Create a file and its directories, or replace a file that you have read. To change part of a file, use edit.")
	add(s, "edit", changes, asText((*toolbox).edit),
		"Replace exact text in a file that you have read, and get the diff. old_string must match once, unless replace_all is set.")
	add(s, "glob", looks, asText((*toolbox).glob),
		"List the files whose paths match a pattern, in order of name. Includes dotfiles and git-ignored files, but not .git.")
	add(s, "grep", looks, asText((*toolbox).grep),
		"Search the content of files with ripgrep. Skips git-ignored and binary files. A search does not count as reading a file.")
	add(s, "str_replace_editor", changes, asText((*toolbox).editor),
		"view a file (numbered lines) or a directory (two levels), create a new file, str_replace text that occurs once, "+
			"or insert lines. View a file before you change it.")
	if err := s.Run(ctx, s.stdio); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

type server struct {
	*mcp.Server
	stdio     *stdio
	toolboxes []*toolbox
}

type effect bool

const (
	looks   effect = false
	changes effect = true
)

func add[Args located](s server, name string, does effect, run func(*toolbox, context.Context, Args) (mcp.Content, error), description string) {
	signature := signatureOf[Args]()
	tool := &mcp.Tool{
		Name: name, Description: description, InputSchema: signature.schema,
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: does == looks, OpenWorldHint: new(false)},
	}
	s.AddTool(tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var content mcp.Content
		call := s.stdio.call(request.ID)
		args, err := signature.decode(call.arguments)
		if err == nil {
			content, err = run(s.toolboxFor(args.where()), ctx, args)
		}
		if errors.Is(err, client.ErrNoDaemon) {
			err = api.Errorf(gate.IOError, "the guardfs daemon has stopped. Finished writes are on disk. Ask the user to restart this session.")
		}
		if err != nil {
			content = &mcp.TextContent{Text: err.Error()}
		}
		if text, ok := content.(*mcp.TextContent); ok {
			call.text, text.Text = text.Text, ""
		}
		return &mcp.CallToolResult{Content: []mcp.Content{content}, IsError: err != nil}, nil
	})
}

func asText[Args any](run func(*toolbox, context.Context, Args) (string, error)) func(*toolbox, context.Context, Args) (mcp.Content, error) {
	return func(t *toolbox, ctx context.Context, args Args) (mcp.Content, error) {
		text, err := run(t, ctx, args)
		return &mcp.TextContent{Text: text}, err
	}
}
