package main

import (
	"errors"

	"guardfs/internal/api"
	"guardfs/internal/control/client"

	"github.com/spf13/cobra"
)

func (c *cli) unmountCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "unmount [flags] [DIR|MOUNTPOINT]",
		Short: "Stop the workspace's daemon, if one is running",
		Long: "Stop the workspace's daemon, if one is running, and wait until it is gone.\n\n" +
			"Live runs are not killed, but they can no longer reach the workspace.\n" +
			"While the daemon holds a draft in memory, it stops only with --force.",
		Args: arguments(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := c.dir
			if len(args) == 1 {
				if dir = c.operand(args[0]); dir == "" {
					return errors.New("the argument is empty. Name the workspace or its mountpoint")
				}
			}
			t, err := findOrGone(dir)
			if err != nil {
				return err
			}
			defer cacheStore().SweepDrafts() // --force ends them
			return t.unmount(force)
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "drop the drafts that the daemon holds in memory, for good")
	return cmd
}

func (t target) unmount(force bool) error {
	var result api.Stopped
	err := t.ask(func() (err error) {
		result, err = t.client.Stop(api.StopRequest{Force: force})
		return err
	})
	switch {
	case err != nil && !errors.Is(err, client.ErrNoDaemon):
		return err
	case len(result.Drafts) > 0 && !result.Stopped:
		return errDrafts(result.Drafts, "or drop all with --force")
	case len(result.Drafts) > 0:
		say("dropped %s.", draftNames(result.Drafts))
	}
	if result.Runs > 0 {
		say("stopped the daemon under %s. Nothing was killed, but those commands can no longer reach the workspace. End them and run them again.", count(result.Runs, "live run"))
	}
	return t.address.Evict()
}
