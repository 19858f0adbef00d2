package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"guardfs/internal/api"
	gitcommit "guardfs/internal/git/commit"
)

func (c *cli) commitCommand() *cobra.Command {
	var messages []string
	var dryRun, quiet bool
	cmd := &cobra.Command{
		Use:   "commit -m MESSAGE [flags] [PATH]...",
		Short: "Commit this session's work and nobody else's, down to the lines",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(messages) == 0 && !dryRun {
				return usageError(cmd, errors.New("the commit needs a message: -m MESSAGE"))
			}
			return c.commit(gitcommit.Commit{Messages: messages, Quiet: quiet, Say: say}, args, dryRun)
		},
	}
	cmd.Flags().StringArrayVarP(&messages, "message", "m", nil, "the commit's `MESSAGE`; each further one is a paragraph")
	cmd.Flags().BoolVarP(&dryRun, "dry-run", "n", false, "list what would be committed, and change nothing")
	cmd.Flags().BoolVarP(&quiet, "quiet", "q", false, "print no summary")
	c.sessionFlag(cmd)
	return cmd
}

func (c *cli) commit(job gitcommit.Commit, paths []string, dryRun bool) error {
	t, err := find(c.dir)
	if err != nil {
		return err
	}
	if c.session == "" && t.sessionless() {
		return errors.New("there is no session to commit for. Use this under `guardfs run` or on a mount, or give --session NAME")
	}
	q := api.WorkRequest{Session: c.session}
	// Inside a sandbox, the real directory may be out of reach.
	if job.Dir = t.place.Dir; t.place.Mountpoint != "" {
		job.Dir = cmp.Or(c.dir, ".")
	}
	if q.Dir, err = t.place.Relative("."); err != nil {
		return err
	}
	if len(paths) > 0 {
		if other, _, _ := t.holding(paths[0]); other.place.Workspace != t.place.Workspace {
			t, q.Dir = other, "."
			if job.Dir, err = t.reachMount(); err != nil {
				return err
			}
		}
	}
	for _, given := range paths {
		path, err := t.place.Relative(given)
		if q.Paths = append(q.Paths, path); err != nil {
			return err
		}
	}
	job.Ask = func() (work api.Work, err error) {
		err = t.demand(func() (err error) {
			work, err = t.client.Work(q)
			return err
		})
		return work, err
	}
	if dryRun {
		return printPlan(job)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	err = job.Make(ctx)
	if failed, ok := err.(*exec.ExitError); ok { //nolint:errorlint // A wrapped one is a step that has not spoken for itself.
		return exitStatus(max(failed.ExitCode(), statusFailed))
	}
	return err
}

func printPlan(job gitcommit.Commit) error {
	work, err := job.Ask()
	if err != nil {
		return err
	}
	files, err := job.Plan(work)
	for _, f := range files {
		if f.Share == api.SomeLines {
			fmt.Println(inert(fmt.Sprintf("%s (without the lines changed %s)", f.Name, f.Others)))
		} else {
			fmt.Println(f.Name)
		}
	}
	return err
}
