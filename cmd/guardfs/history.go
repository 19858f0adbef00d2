package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/internal/control/client"
	"guardfs/internal/daemon"
	"guardfs/internal/history"
	"guardfs/internal/workspace"
)

// consult carries out a history command: in the daemon if one runs, since its
// mount may cover the real directory, and otherwise here.
func (c *cli) consult(command api.HistoryCommand, q api.HistoryRequest, args []string, show api.Answer) error {
	t, err := find(c.dir)
	if err != nil {
		return err
	}
	if t.recovered && command == api.UndoCommand && c.session == "" {
		return nil // that was the undo which was wanted
	}
	if q.Session = c.session; len(args) > 0 {
		if t, q.Path, err = t.holding(args[0]); err != nil {
			return err
		}
	}
	var begun bool
	var remarks remarks
	show = remarks.before(show)
	answer := func(m api.Message) error {
		begun = true
		if m.Entry != nil {
			q.After = m.Entry.Time
		}
		return show(m)
	}
	// Only the log can go on where a daemon that left had got to.
	interrupted := errors.New("the daemon stopped before it had finished. Run the command again")
	err = t.ask(func() error {
		err := t.client.History(command, q, answer)
		if errors.Is(err, client.ErrNoDaemon) && begun && command != api.LogCommand {
			return interrupted
		}
		return err
	})
	if errors.Is(err, client.ErrNoDaemon) && os.Getenv(daemon.SocketEnv) == "" {
		err = t.locally(command.Reverts(), func(w *workspace.Workspace, self workspace.Caller) error {
			return history.Outside(context.Background(), w, self, command, q, answer)
		})
	}
	return remarks.after(err)
}

// remarks says the problems and notes among a command's messages.
type remarks struct{ failed error }

// before returns an answer that passes the other messages on.
func (r *remarks) before(show api.Answer) api.Answer {
	return func(m api.Message) error {
		if m.Problem != "" {
			r.failed = exitStatus(statusFailed)
		} else if m.Note == "" {
			return show(m)
		}
		say("%s", m.Problem+m.Note)
		return nil
	}
}

// after returns the command's outcome.
func (r *remarks) after(err error) error { return cmp.Or(err, r.failed) }

func isTerminal(f *os.File) bool {
	_, err := unix.IoctlGetTermios(int(f.Fd()), unix.TCGETS)
	return err == nil
}

func (c *cli) logCommand() *cobra.Command {
	var q api.HistoryRequest
	cmd := &cobra.Command{
		Use:   "log [flags] [PATH]",
		Short: "Show who changed what, and each refusal",
		Args:  arguments(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			out := bufio.NewWriter(os.Stdout)
			encoder := json.NewEncoder(out)
			encoder.SetEscapeHTML(false)
			err := c.consult(api.LogCommand, q, args, func(m api.Message) (err error) {
				if c.json {
					err = encoder.Encode(m.Entry)
				} else {
					_, err = fmt.Fprintln(out, logLine(m.Entry))
				}
				if q.Follow {
					return out.Flush()
				}
				return err
			})
			return errors.Join(err, out.Flush())
		},
	}
	cmd.Flags().BoolVarP(&q.Follow, "follow", "f", false, "go on printing changes as they come")
	cmd.Flags().StringVar(&c.session, "session", "", "show the session `NAME` alone")
	c.jsonFlag(cmd)
	return cmd
}

func logLine(e *api.LogEntry) string {
	words := []string{shownPath(e.Path, e.Type)}
	switch {
	case e.Path == "" || e.Type == "":
		words = []string{e.Detail} // a refusal names its path itself
	case e.To != "":
		words = append(words, "to", shownPath(e.To, e.Type))
	case e.Version != "":
		words = append(words, "(was "+string(e.Version)+")")
	case e.Detail != "":
		words = append(words, "("+e.Detail+")")
	}
	return inert(fmt.Sprintf("%s  %-12s %-8s %-8s %s", e.Time.Local().Format(time.DateTime), e.Session, e.Program, e.Action, strings.Join(words, " ")))
}

func shownPath(path api.Path, kind api.FileType) string {
	if kind == api.Directory {
		path += "/"
	}
	return path.String()
}

func (c *cli) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [flags] [PATH]",
		Short: "Show a session's changes as a patch; in a run, what changed since PATH was read",
		Args:  arguments(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			return c.consult(api.DiffCommand, api.HistoryRequest{}, args, patchPrinter())
		},
	}
	cmd.Flags().StringVar(&c.session, "session", "", "show the session `NAME` (default: the latest that changed something)")
	return cmd
}

func patchPrinter() api.Answer {
	terminal := isTerminal(os.Stdout)
	return func(m api.Message) error {
		if terminal {
			m.Patch = forTerminal(m.Patch, os.Getenv("NO_COLOR") == "")
		}
		_, err := os.Stdout.Write(m.Patch)
		return err
	}
}

// forTerminal makes a patch inert, and leaves out binary data.
func forTerminal(patch []byte, coloured bool) []byte {
	const bold, red, green, cyan = "1", "31", "32", "36"
	var out bytes.Buffer
	var inHunk, inBinary bool
	for line := range strings.Lines(string(patch)) {
		colour := ""
		switch {
		case strings.HasPrefix(line, "diff --git "):
			colour, inHunk, inBinary = bold, false, false
		case inBinary:
			continue
		case strings.HasPrefix(line, "@@"):
			colour, inHunk = cyan, true
		case !inHunk:
			colour, inBinary = bold, line == "GIT binary patch\n"
		case line[0] == '-':
			colour = red
		case line[0] == '+':
			colour = green
		}
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		for i, cell := range cells {
			cells[i] = inert(cell)
		}
		if line = strings.Join(cells, "\t"); coloured && colour != "" {
			line = "\x1b[" + colour + "m" + line + "\x1b[m"
		}
		out.WriteString(line + "\n")
	}
	return out.Bytes()
}
