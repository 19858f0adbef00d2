package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"guardfs/internal/daemon"
	"guardfs/internal/doctor"
)

func (c *cli) doctorCommand() *cobra.Command {
	var flags policyFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine and the policy, and name each fix",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			place, err := daemon.Find(c.dir)
			if err != nil && c.dir != "" {
				return err
			} else if err != nil {
				// The machine can be checked from anywhere, such as the home.
				place, err = daemon.Place{Dir: place.Dir}, nil
			}
			result := doctor.Examine(flags.preview(cmd, place))
			if c.json {
				err = printJSON(result)
			} else {
				printChecks(result.Checks)
			}
			if err == nil && result.Failed() {
				return exitStatus(statusFailed)
			}
			return err
		},
	}
	flags.register(cmd, writableUsage)
	flags.registerSandbox(cmd)
	c.jsonFlag(cmd)
	return cmd
}

func printChecks(checks []doctor.Check) {
	for _, check := range checks {
		fmt.Printf("%-8s %-12s %s\n", check.Level, check.Name, inert(check.Detail))
		for _, item := range check.Items {
			fmt.Printf("%21s - %s\n", "", inert(item))
		}
		if check.Fix != "" {
			fmt.Printf("%21s fix: %s\n", "", inert(check.Fix))
		}
	}
}
