package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"guardfs/internal/api"
	"guardfs/internal/control"
	"guardfs/internal/control/client"
	"guardfs/internal/daemon"
	"guardfs/internal/draft"
	"guardfs/internal/rules/confine"
	"guardfs/internal/rules/policy"
)

func (c *cli) draftCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "draft",
		Short: "List, show, apply or discard the drafts that `run --draft` keeps in memory",
		Example: "  guardfs run --draft try -- make fix\n  guardfs draft diff try\n" +
			"  guardfs draft apply try",
		Args:                       subcommand,
		SuggestionsMinimumDistance: 2,
		RunE:                       func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(c.draftListCommand(), c.draftDiffCommand(), c.draftApplyCommand(), c.draftDiscardCommand())
	return cmd
}

func (c *cli) draftFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.draft, "draft", "", "keep all changes to the workspace in memory, in the draft `NAME`")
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
		return append([]api.Draft{}, daemon.Roster(t.place.Workspace).Lost()...), nil
	}
	return drafts, err
}

// onDraft makes a request about the draft that the user named.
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
	if err = t.ask(func() error { return request(t, name) }); errors.Is(err, client.ErrNoDaemon) {
		if t.halfMade() {
			say("the daemon ended with changes to the workspace half made. The next command deals with them, so run: guardfs log")
		}
		_, err = daemon.Roster(t.place.Workspace).Missing(name)
	}
	return err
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
	line := fmt.Sprintf("%s: %.1f of %d MiB, %s, started %s ago", d.Name, float64(d.Bytes)/(1<<20), d.Limit>>20, count(d.Runs, "live run"), since(d.Started))
	if d.Mountpoint != "" {
		line += ", readable in " + d.Mountpoint.String()
	}
	return line
}

func (c *cli) draftDiffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff [flags] NAME [PATH]...",
		Short: "Show a draft's changes as a patch",
		Long: "Show a draft's changes as a patch.\n\n" +
			"Without a PATH, files in .git, scratch and build outputs are only counted, on stderr.",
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

func (c *cli) draftApplyCommand() *cobra.Command {
	var flags policyFlags
	var q control.DraftRequest
	var skip []string
	cmd := &cobra.Command{
		Use:   "apply [flags] NAME",
		Short: "Land a draft's changes in the real directory: all of them, or none",
		Long: "Land a draft's changes in the real directory: all of them, or none.\n\n" +
			"A file lands only if the real one is still the version that the draft started from, and\n" +
			"the policy does not protect it. `guardfs undo` takes the changes back.",
		Args:              arguments(1, 1),
		ValidArgsFunction: c.completeDraft,
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.onDraft(args[0], func(t target, name draft.Name) error {
				if _, gone := daemon.Vanished(t.place.Workspace); gone {
					return c.apply(t, name, q) // the daemon says what to do
				}
				effective, err := flags.load(cmd, t.place.Workspace, t.place.Dir)
				if err != nil {
					return err
				}
				if q.Skip, err = t.relative(skip); err != nil {
					return err
				}
				packed := policy.Pack(confine.ForDaemon(effective, t.spec(effective), t.place.Workspace))
				q.Policy = &packed
				return c.apply(t, name, q)
			})
		},
	}
	cmd.Flags().StringArrayVar(&skip, "skip", nil, "leave out `PATH` and all below it, and keep the draft (repeatable)")
	cmd.Flags().BoolVarP(&q.DryRun, "dry-run", "n", false, "list the changes or the conflicts, and change nothing")
	flags.registerContainment(cmd, "in read-only mode, let changes land below `DIR` (repeatable)")
	c.jsonFlag(cmd)
	return cmd
}

func (c *cli) apply(t target, name draft.Name, q control.DraftRequest) error {
	var session string
	var changed, skipped, scratch int
	err := t.client.ApplyDraft(api.DraftName(name), q, func(m api.Message) error {
		if m.Plan != nil {
			session = m.Plan.As
			return nil
		}
		switch step := m.Step; {
		case step.Action == api.Skip:
			say("%s %s", shownPath(step.Path, step.Type), step.Reason)
		case step.Action == api.Leave && step.Reason != "":
			scratch++
		case step.Action == api.Leave:
			skipped++
		default:
			changed++
		}
		if c.json {
			return json.NewEncoder(os.Stdout).Encode(m.Step)
		} else if q.DryRun && m.Step.Action != api.Skip {
			fmt.Printf("%-8s %s\n", m.Step.Action, shownPath(m.Step.Path, m.Step.Type))
		}
		return nil
	})
	if err != nil || c.json || q.DryRun {
		return err
	}
	sentences := []string{fmt.Sprintf("The draft %s has nothing to apply.", name)}
	if changed > 0 {
		sentences = []string{fmt.Sprintf("Applied the draft %s to %s.", name, count(changed, "path"))}
	}
	if scratch > 0 {
		sentences = append(sentences, fmt.Sprintf("Left %s that changed in the real directory too.", count(scratch, "scratch path")))
	}
	if skipped > 0 {
		sentences = append(sentences, fmt.Sprintf("It stays in memory, for the %s left out.", count(skipped, "path")))
	}
	if session != "" {
		sentences = append(sentences, "To take it back: guardfs undo --session "+session)
	}
	fmt.Println(strings.Join(sentences, " "))
	return nil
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
				if errors.Is(err, client.ErrNoDaemon) && daemon.Roster(t.place.Workspace).Strike(name) {
					return nil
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
