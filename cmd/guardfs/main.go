package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"guardfs/containment/sandbox"
	"guardfs/internal/daemon"
	"guardfs/internal/draft"
	"guardfs/mount"
)

const (
	statusFailed = 1
	// statusNotRun is run's own failure, as it is for env.
	statusNotRun = 125
)

// exitStatus ends the program with that status. Anything to say has been said.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// cli holds the flags that several commands share.
type cli struct {
	dir      string
	json     bool
	session  string
	draft    string
	inMemory bool
}

func main() {
	sandbox.Main()
	daemon.Main()
	mount.Main()
	draft.Main()
	hookMain()
	signMain()

	cmd, err := new(cli).root().ExecuteC()
	if err == nil {
		return
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	say("%v", err)
	if cmd.Name() == "run" {
		os.Exit(statusNotRun)
	}
	os.Exit(statusFailed)
}

func (c *cli) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "guardfs",
		Short: "Keep agents from overwriting unread work or writing outside the workspace",
		Example: "  guardfs run -- claude        run an agent in the guarded workspace\n" +
			"  guardfs why                  see what was refused",
		Version:                    fullVersion(),
		SilenceErrors:              true,
		SilenceUsage:               true,
		Args:                       subcommand,
		SuggestionsMinimumDistance: 2,
		RunE:                       func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	root.PersistentFlags().StringVarP(&c.dir, "directory", "C", "", "use `DIR` as the workspace (default: the nearest directory with .git or .guardfs.toml)")
	_ = root.MarkPersistentFlagDirname("directory")
	root.SetFlagErrorFunc(usageError)
	// An unset variable in a script must not fall back on a default.
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		for _, name := range []string{"branch", "directory", "draft", "policy", "preset", "session"} {
			if flag := cmd.Flag(name); flag != nil && flag.Changed && flag.Value.String() == "" {
				return fmt.Errorf("--%s is empty. Give it a value, or leave it out", name)
			}
		}
		return nil
	}
	cobra.EnableCommandSorting = false
	root.AddCommand(c.runCommand(), c.mountCommand(), c.unmountCommand(), c.statusCommand(),
		c.statCommand(), c.observeCommand(), c.whyCommand(), c.commitCommand(),
		c.logCommand(), c.diffCommand(), c.undoCommand(), c.restoreCommand(), c.pruneCommand(), c.draftCommand(), c.heldCommand(),
		c.mcpCommand(), c.policyCommand(), c.doctorCommand())
	addCompletions(root)
	return root
}

// subcommand refuses an unknown one. Cobra's own message takes several lines.
func subcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if near, prefix := cmd.SuggestionsFor(args[0]), "`"+cmd.CommandPath()+" "; len(near) > 0 {
		return fmt.Errorf("unknown command %q. Did you mean %s%s`?", args[0], prefix, strings.Join(near, "` or "+prefix))
	}
	return usageError(cmd, fmt.Errorf("unknown command %q", args[0]))
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w. See `%s --help`", err, cmd.CommandPath())
}

// arguments accepts from least to most arguments; a negative most is no limit.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing. Use: %s", cmd.UseLine())
		case most >= 0 && len(args) > most:
			return fmt.Errorf("unexpected argument %q. Use: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}

func (c *cli) jsonFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.json, "json", false, "print JSON")
}

func (c *cli) sessionFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.session, "session", "", "act for the session `NAME`, from outside a run")
}
