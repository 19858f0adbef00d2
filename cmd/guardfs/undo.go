package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"guardfs/internal/api"
	"guardfs/internal/disk/replace"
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
		Args:  arguments(0, 0),
		RunE:  func(*cobra.Command, []string) error { return c.revert(api.UndoCommand, q, nil) },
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
		Short: "Bring back an earlier version of a file, or a removed directory",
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
	var steps, skipped, conflicts int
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
		if step.Conflict && step.Reason != replace.ErrOpen.Error() { // that one says what to do
			conflicts++
		}
		if step.Action == api.Skip {
			if skipped++; skipped <= listedSkips || q.DryRun {
				say("%s is left as it is: %s", step.Path, step.Reason)
			}
		} else if step.Action != api.Leave {
			changed[step.Path] = true
		}
		switch {
		case c.json:
			return json.NewEncoder(os.Stdout).Encode(step)
		case step.From != "" && q.DryRun:
			fmt.Printf("%-8s %s to %s\n", step.Action, shownPath(step.From, step.Type), shownPath(step.Path, step.Type))
		case step.Action == api.Leave:
			fmt.Printf("%s stays: other files are in it.\n", shownPath(step.Path, step.Type))
		case step.Action != api.Skip && q.DryRun:
			fmt.Printf("%-8s %s\n", step.Action, shownPath(step.Path, step.Type))
		}
		return nil
	})
	session := api.Path(plan.Session)
	switch {
	case c.json || plan.As == "" || q.DryRun && len(changed) > 0:
	case len(changed) > 0:
		fmt.Printf("Put back %s from before session %s. To reverse this: guardfs undo --session %s\n", count(len(changed), "path"), session, plan.As)
	case skipped == 0 && err == nil:
		fmt.Printf("Nothing to put back from session %s.\n", session)
	}
	switch {
	case err != nil || skipped == 0:
		return err
	case conflicts > 0 && command == api.UndoCommand && !q.Force:
		return fmt.Errorf("%s left alone. See `guardfs log PATH`, then undo the later session first, or add --force", count(skipped, "path"))
	}
	return fmt.Errorf("%s left alone. See `guardfs log PATH` for other versions", count(skipped, "path"))
}
