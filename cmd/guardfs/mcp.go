package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"guardfs/internal/control/client"
	"guardfs/internal/tools"
)

func (c *cli) mcpCommand() *cobra.Command {
	var flags policyFlags
	var inner bool
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve guarded file tools to an MCP client, on stdin and stdout",
		Long: "Serve guarded file tools to an MCP client, on stdin and stdout.\n\n" +
			"Inside `guardfs run` the server is part of that session. Anywhere else it starts a run of its own.",
		Example: "  claude mcp add guardfs -- guardfs mcp\n  guardfs mcp -C ~/project --mode read-only",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			t, err := find(c.dir)
			if err != nil {
				return err
			}
			// Clients trim the environment, so only the daemon can tell.
			self, err := t.client.Self()
			if err != nil && (inner || !errors.Is(err, client.ErrNoDaemon)) {
				return err
			}
			asksForRun := false
			cmd.Flags().Visit(func(flag *pflag.Flag) { asksForRun = asksForRun || flag.Name != "directory" })
			switch {
			case self.Run && (inner || !asksForRun):
				return t.serveTools(cmd)
			case inner:
				return errors.New("the server is not inside its run. Start it again, without --inner")
			}
			loaded, err := flags.open(cmd, t.place.Workspace, t.place.Dir)
			if err != nil {
				return err
			}
			program, err := os.Executable()
			if err != nil {
				return fmt.Errorf("cannot find this program: %w. Start it again", err)
			}
			// The run starts in the mount, from which the workspace is found again.
			return c.run(t, loaded, []string{program, "mcp", "--inner"})
		},
	}
	cmd.Flags().StringVar(&c.session, "session", "", "share the session `NAME` with other runs (default: the enclosing run's, or a new one)")
	c.draftFlag(cmd)
	flags.register(cmd, writableUsage)
	cmd.Flags().BoolVar(&inner, "inner", false, "")
	_ = cmd.Flags().MarkHidden("inner")
	return cmd
}

func (t target) serveTools(cmd *cobra.Command) error {
	config := tools.Config{Version: version}
	for _, t := range append([]target{t}, t.others()...) {
		self, err := t.client.Self()
		if err != nil {
			return err
		}
		place := tools.Place{Workspace: t.place.Workspace, Draft: string(self.Draft), Dir: t.place.Dir, Relative: t.place.Relative}
		workspace := tools.Workspace{Place: place, Client: t.client, Hidden: self.Hidden}
		if workspace.Mount, err = t.reachMount(); err != nil {
			return err
		}
		config.Workspaces = append(config.Workspaces, workspace)
	}
	// The server mostly passes messages on, which one thread does soonest.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(300)
	return tools.Serve(cmd.Context(), config, polled(os.Stdin), polled(os.Stdout))
}

// polled hands a pipe or a socket to Go's poller, so that no thread has to be
// woken to pass a message on.
func polled(f *os.File) *os.File {
	if info, err := f.Stat(); err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return f
	}
	// A copy, as the poller may have f already.
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil || unix.SetNonblock(fd, true) != nil {
		return f
	}
	return os.NewFile(uintptr(fd), f.Name())
}
