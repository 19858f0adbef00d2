package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"guardfs/internal/api"
	"guardfs/internal/cachestore"
	"guardfs/internal/control/client"
	"guardfs/internal/daemon"
	"guardfs/internal/rules/policy"
	"guardfs/internal/workspace"
)

// pruneReport adds the caches, which the daemon does not hold, to its answer.
type pruneReport struct {
	api.Pruned
	Caches cachestore.Pruned `json:"caches"`
}

func (c *cli) pruneCommand() *cobra.Command {
	var q api.PruneRequest
	var age string
	cmd := &cobra.Command{
		Use:   "prune [flags]",
		Short: "Free the disk space that the history and the kept caches take",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flag("older-than").Changed {
				if q.All {
					return usageError(cmd, errors.New("--all and --older-than exclude each other"))
				}
				if err := q.OlderThan.UnmarshalText([]byte(age)); err != nil {
					return usageError(cmd, fmt.Errorf("--older-than: %w", err))
				}
			}
			return c.prune(q)
		},
	}
	cmd.Flags().StringVar(&age, "older-than", "", "drop the changes and caches older than `DURATION`, such as 12h or 7d (default: drop caches, and large and regenerable content)")
	cmd.Flags().BoolVar(&q.All, "all", false, "drop every change, and the caches")
	cmd.Flags().BoolVarP(&q.DryRun, "dry-run", "n", false, "say what would be freed, and drop nothing")
	c.jsonFlag(cmd)
	return cmd
}

func (c *cli) prune(q api.PruneRequest) error {
	t, err := find(c.dir)
	if err != nil {
		return err
	}
	var pruned api.Pruned
	err = t.ask(func() (err error) {
		pruned, err = t.client.Prune(q)
		return err
	})
	if errors.Is(err, client.ErrNoDaemon) && os.Getenv(daemon.SocketEnv) == "" {
		pruned, err = t.pruneStore(q)
	}
	if err != nil {
		return err
	}
	caches, err := cacheStore().Prune(t.place.Workspace, q)
	if c.json {
		return errors.Join(err, printJSON(pruneReport{pruned, caches}))
	}
	freed, takes := "Freed", "now takes"
	if q.DryRun {
		freed, takes = "Would free", "would then take"
	}
	fmt.Printf("%s %s%s. The history %s %s.\n", freed, inUnits(pruned.Freed), dropped(pruned), takes, inUnits(pruned.Bytes))
	if caches.Freed > 0 {
		fmt.Printf("%s %s of caches.\n", freed, inUnits(caches.Freed))
	}
	if caches.InUse > 0 {
		fmt.Printf("Left the caches of %s.\n", count(caches.InUse, "live run"))
	}
	return err
}

// pruneStore prunes in this process, for when no daemon runs.
func (t target) pruneStore(q api.PruneRequest) (pruned api.Pruned, err error) {
	// The default limits may be lower than those that cannot be read.
	if _, err := policy.Load(policy.Sources{Workspace: t.place.Workspace}); err != nil && !q.All && q.OlderThan == 0 {
		return pruned, err
	}
	err = t.locally(false, func(w *workspace.Workspace, self workspace.Caller) (err error) {
		pruned, err = w.Recorder().Prune(self.Rights, q)
		return err
	})
	return pruned, err
}

func dropped(p api.Pruned) string {
	changes, contents := count(p.Changes, "change"), "the content of "+count(p.Contents, "file version")
	switch {
	case p.Changes > 0 && p.Contents > 0:
		return ": " + changes + ", and " + contents
	case p.Changes > 0:
		return ": " + changes
	case p.Contents > 0:
		return ": " + contents
	}
	return ""
}

func inUnits(bytes int64) string {
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%d KiB", (bytes+1023)>>10)
}
