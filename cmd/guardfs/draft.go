package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"guardfs/internal/api"
	"guardfs/internal/control/client"
	"guardfs/internal/daemon"
	"guardfs/internal/draft"
)

func (c *cli) draftCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "draft",
		Short: "List, show, update, apply or discard the drafts that `run --draft` keeps",
		Example: "  guardfs run --draft try -- make fix\n  guardfs draft diff try\n" +
			"  guardfs draft apply try",
		Args:                       subcommand,
		SuggestionsMinimumDistance: 2,
		RunE:                       func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(c.draftListCommand(), c.draftDiffCommand(), c.draftUpdateCommand(), c.draftApplyCommand(), c.draftDiscardCommand())
	return cmd
}

func (c *cli) draftFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.draft, "draft", "", "keep all changes to the workspace apart, in the draft `NAME`")
	cmd.Flags().BoolVar(&c.inMemory, "in-memory", false, "keep a new draft in memory, where it ends with the daemon")
	_ = cmd.RegisterFlagCompletionFunc("draft", c.completeDraft)
}

func (c *cli) completeDraft(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 && cmd.Name() == "diff" {
		return nil, cobra.ShellCompDirectiveDefault
	}
	if t, err := findOrGone(c.dir); err == nil && len(args) == 0 {
		drafts, _ := t.drafts()
		for _, one := range drafts {
			names = append(names, one.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (t target) drafts() (drafts []api.Draft, err error) {
	err = t.ask(func() (err error) {
		drafts, err = t.client.Drafts()
		return err
	})
	if errors.Is(err, client.ErrNoDaemon) {
		return append([]api.Draft{}, daemon.Roster(t.place.Workspace).List()...), nil
	}
	return drafts, err
}

// onDraft makes a request about the draft that the user named. With no daemon, one is
// started for a draft that is on the disk, unless the request has dealt with it.
func (c *cli) onDraft(typed string, request func(target, draft.Name) error) error {
	name, err := draft.ParseName(typed)
	if err != nil {
		return err
	}
	t, err := findOrGone(c.dir)
	if err != nil {
		return err
	}
	defer cacheStore().SweepDrafts() // the request may end the draft
	ask := func() error { return request(t, name) }
	if err = t.ask(ask); !errors.Is(err, client.ErrNoDaemon) {
		return err
	} else if t.halfMade() {
		say("the daemon ended with changes to the workspace half made. The next command deals with them, so run: guardfs log")
		return exitStatus(statusFailed)
	}
	stored, _, missing := daemon.Roster(t.place.Workspace).Stored(name)
	if _, gone := daemon.Vanished(t.place.Workspace); stored && gone {
		return fmt.Errorf("the workspace has been moved or deleted. Move it back, or make the directory %s again and take the changes from: guardfs draft diff %s",
			api.Path(t.place.Workspace), name)
	} else if !stored {
		return missing
	}
	return t.demand(ask)
}

func (t target) relative(paths []string) (inside []api.Path, err error) {
	for _, path := range paths {
		one, err := t.place.Relative(path)
		if err != nil {
			return nil, err
		}
		inside = append(inside, one)
	}
	return inside, nil
}

func (c *cli) draftListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the workspace's drafts",
		Args:  arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			t, err := findOrGone(c.dir)
			if err != nil {
				return err
			}
			drafts, err := t.drafts()
			if err == nil && c.json {
				return printJSON(drafts)
			}
			for _, one := range drafts {
				fmt.Println(draftLine(one))
			}
			return err
		},
	}
	c.jsonFlag(cmd)
	return cmd
}

func draftLine(d api.Draft) string {
	switch {
	case d.Lost && d.Patch != "":
		return fmt.Sprintf("%s: lost when its daemon ended, and saved as a patch in %s", d.Name, d.Patch)
	case d.Lost:
		return d.Name + ": lost when its daemon ended"
	}
	size := inUnits(d.Bytes) + " of changes"
	if d.InMemory {
		size = fmt.Sprintf("%.1f of %d MiB in memory", float64(d.Bytes)/(1<<20), d.Limit>>20)
	}
	line := fmt.Sprintf("%s: %s, %s, started %s ago", d.Name, size, count(d.Runs, "live run"), since(d.Started))
	if d.Mountpoint != "" {
		line += ", readable in " + d.Mountpoint.String()
	}
	return line
}

func (c *cli) draftDiffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff [flags] NAME [PATH]...",
		Short: "Show a draft's commits, and its changes as a patch",
		Long: "Show a draft's commits, and its changes as a patch.\n\n" +
			"Without a PATH, scratch and build outputs are only counted, on stderr.",
		Args:              arguments(1, -1),
		ValidArgsFunction: c.completeDraft,
		RunE: func(_ *cobra.Command, args []string) error {
			var remarks remarks
			err := c.onDraft(args[0], func(t target, name draft.Name) error {
				paths, err := t.relative(args[1:])
				if err != nil {
					return err
				}
				return t.client.DiffDraft(api.DraftName(name), paths, remarks.before(patchPrinter()))
			})
			return remarks.after(err)
		},
	}
}

func (c *cli) draftDiscardCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "discard [flags] NAME",
		Short:             "Drop a draft and all its changes, for good",
		Args:              arguments(1, 1),
		ValidArgsFunction: c.completeDraft,
		RunE: func(_ *cobra.Command, args []string) error {
			return c.onDraft(args[0], func(t target, name draft.Name) error {
				err := t.client.DiscardDraft(api.DraftName(name))
				if roster := daemon.Roster(t.place.Workspace); errors.Is(err, client.ErrNoDaemon) && t.address.Repair() == nil {
					defer roster.Sweep()
					return roster.Discard(name)
				}
				return err
			})
		},
	}
}

func draftNames(names []api.DraftName) string {
	return fmt.Sprintf("%s (%s)", count(len(names), "unapplied draft"), strings.ReplaceAll(strings.Trim(fmt.Sprint(names), "[]"), " ", ", "))
}

// errDrafts says why a daemon stays.
func errDrafts(names []api.DraftName, otherwise string) error {
	return fmt.Errorf("the daemon holds %s in memory. Keep each with `guardfs draft apply NAME` or drop it with `guardfs draft discard NAME`, %s",
		draftNames(names), otherwise)
}
