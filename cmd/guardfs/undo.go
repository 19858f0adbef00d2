package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"guardfs/internal/api"
	"guardfs/internal/daemon"
	"guardfs/internal/history/undo"
)

const (
	// progressEvery is how long an undo may be silent.
	progressEvery = time.Second
	// listedSkips is how many skipped paths are named. --dry-run names all.
	listedSkips = 20
)

func (c *cli) undoCommand() *cobra.Command {
	var q api.HistoryRequest
	cmd := &cobra.Command{
		Use:   "undo [flags]",
		Short: "Take back one session's changes, and leave everyone else's",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			word := shellWord(args[0])
			return fmt.Errorf("unexpected argument %q. For one path, use `guardfs restore %s`. For a session, use `guardfs undo --session %[2]s`", args[0], word)
		},
		RunE: func(*cobra.Command, []string) error { return c.revert(api.UndoCommand, q, nil) },
	}
	cmd.Flags().StringVar(&c.session, "session", "", "take back the session `NAME` (default: the latest that changed something)")
	cmd.Flags().BoolVarP(&q.DryRun, "dry-run", "n", false, "list the steps, and change nothing")
	cmd.Flags().BoolVar(&q.Force, "force", false, "also where someone changed a path afterwards; their version is kept in the history")
	c.jsonFlag(cmd)
	return cmd
}

func (c *cli) restoreCommand() *cobra.Command {
	var q api.HistoryRequest
	cmd := &cobra.Command{
		Use:   "restore [flags] PATH",
		Short: "Bring back an earlier version of a file, or what a directory has lost",
		Args:  arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flag("version").Changed && q.Version == "" {
				return usageError(cmd, errors.New("--version is empty"))
			}
			return c.revert(api.RestoreCommand, q, args)
		},
	}
	cmd.Flags().StringVar((*string)(&q.Version), "version", "", "the version `V` that the log shows (default: the one before the last change)")
	cmd.Flags().BoolVarP(&q.DryRun, "dry-run", "n", false, "list the steps, and change nothing")
	c.jsonFlag(cmd)
	return cmd
}

func (c *cli) revert(command api.HistoryCommand, q api.HistoryRequest, args []string) error {
	var plan api.Plan
	var steps, skipped, forcible int
	var restorable []api.Path
	var moved []string
	var doubtful bool
	changed, spoke := map[api.Path]bool{}, time.Now()
	err := c.consult(command, q, args, func(m api.Message) error {
		if m.Plan != nil {
			plan = *m.Plan
			return nil
		}
		step := m.Step
		if steps++; time.Since(spoke) > progressEvery && !q.DryRun {
			fmt.Fprintf(os.Stderr, "%s: %d of %d\n", command, steps, plan.Steps)
			spoke = time.Now()
		}
		if step.Forcible {
			forcible++
		}
		if step.Restorable {
			restorable = append(restorable, step.Path)
		}
		if step.Action == api.Skip {
			if skipped++; skipped <= listedSkips || q.DryRun {
				say("%s is left as it is: %s", step.Path, step.Reason)
			}
		} else if step.Action == api.Branch {
			moved = append(moved, string(step.Ref))
		} else if step.Action != api.Leave {
			if changed[step.Path] = true; step.Reason != "" {
				doubtful = true
				say("%s: %s", step.Path, step.Reason)
			}
		}
		switch {
		case c.json:
			return json.NewEncoder(os.Stdout).Encode(step)
		case step.Action == api.Branch && q.DryRun:
			fmt.Println(inert(fmt.Sprintf("%-8s %s", step.Action, string(step.Ref))))
		case step.From != "" && q.DryRun:
			fmt.Printf("%-8s %s to %s\n", step.Action, shownPath(step.From, step.Type), shownPath(step.Path, step.Type))
		case step.Action == api.Leave:
			fmt.Printf("%s stays: other files are in it.\n", shownPath(step.Path, step.Type))
		case step.Action != api.Skip && q.DryRun:
			fmt.Printf("%-8s %s\n", step.Action, shownPath(step.Path, step.Type))
		}
		return nil
	})
	if doubtful {
		plan.Session = ""
	}
	switch {
	case c.json || plan.As == "" || q.DryRun && len(changed)+len(moved) > 0:
	case len(moved) > 0:
		fmt.Println(inert(fmt.Sprintf("Put back %s%s, and moved %s. To reverse this: guardfs undo --session %s",
			count(len(changed), "path"), origin(plan, len(changed)), strings.Join(moved, ", "), plan.As)))
	case len(changed) > 0:
		fmt.Printf("Put back %s%s. To reverse this: guardfs undo --session %s\n", count(len(changed), "path"), origin(plan, len(changed)), plan.As)
	case skipped == 0 && err == nil:
		fmt.Printf("Nothing to put back from session %s.\n", api.Path(plan.Session))
	}
	if err != nil || skipped == 0 {
		return err
	}
	advice := fmt.Sprintf("%s left alone. See `guardfs log PATH` for other versions", count(skipped, "path"))
	if forcible > 0 {
		advice += fmt.Sprintf(". To undo %s anyway, undo the later session first, or run `%s --session %s --force`",
			count(forcible, "path"), c.invocation(api.UndoCommand), shellWord(plan.Session))
	}
	if len(restorable) > 0 {
		advice += fmt.Sprintf(". The session's version of %s was lost outside: to bring it back, run `%s %s`",
			count(len(restorable), "path"), c.invocation(api.RestoreCommand), c.pathArgument(restorable))
	}
	return errors.New(advice)
}

// origin says which versions were put back, if they have that in common.
func origin(plan api.Plan, paths int) string {
	session := api.Path(plan.Session)
	switch {
	case session == "":
		return ""
	case !plan.AsLeft:
		return fmt.Sprintf(" from before session %s", session)
	case session == undo.OutsideSession:
		return " as it was saved outside"
	case paths == 1:
		return fmt.Sprintf(" as session %s left it", session)
	}
	return fmt.Sprintf(" as session %s left them", session)
}

// invocation returns the start of a command line for the same workspace.
func (c *cli) invocation(command api.HistoryCommand) string {
	if c.dir == "" || c.dir == "." {
		return "guardfs " + string(command)
	}
	return fmt.Sprintf("guardfs %s -C %s", command, shellWord(c.dir))
}

// pathArgument returns what the user would type for the only path, or else a placeholder.
func (c *cli) pathArgument(paths []api.Path) string {
	place, err := daemon.Find(c.dir)
	if err != nil || len(paths) > 1 {
		return "PATH"
	}
	for _, typed := range []string{string(paths[0]), filepath.Base(string(paths[0])), filepath.Join(place.Workspace, string(paths[0]))} {
		if means, err := place.Relative(typed); err == nil && means == paths[0] && !strings.HasPrefix(typed, "-") {
			return shellWord(typed)
		}
	}
	return "PATH"
}

// shellWord quotes text for a shell, if it needs that.
func shellWord(text string) string {
	if plain, _ := regexp.MatchString(`^[\w@%+=:,./-]+$`, text); plain {
		return text
	}
	return "'" + strings.ReplaceAll(inert(text), "'", `'\''`) + "'"
}
