package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"guardfs/internal/api"
	"guardfs/internal/control"
	"guardfs/internal/daemon"
	"guardfs/internal/draft"
	"guardfs/internal/rules/confine"
	"guardfs/internal/rules/policy"
)

func (c *cli) draftApplyCommand() *cobra.Command {
	var flags policyFlags
	var q control.DraftRequest
	var skip []string
	cmd := &cobra.Command{
		Use:   "apply [flags] NAME",
		Short: "Merge a draft's changes and commits into the real directory: all of them, or none",
		Long: "Merge a draft's changes and commits into the real directory: all of them, or none.\n\n" +
			"Commits go on the real branch, and uncommitted changes land uncommitted. After a conflict, use\n" +
			"`guardfs draft update`. `guardfs undo` takes an apply back, the branch included.",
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
	cmd.Flags().StringVar(&q.Branch, "branch", "", "land the commits on the new branch `NAME`, and leave the working tree alone")
	cmd.MarkFlagsMutuallyExclusive("branch", "skip")
	cmd.Flags().BoolVarP(&q.DryRun, "dry-run", "n", false, "list the changes or the conflicts, and change nothing")
	flags.registerContainment(cmd, "in read-only mode, let changes land below `DIR` (repeatable)")
	c.jsonFlag(cmd)
	return cmd
}

// tally sums up the steps of an apply or an update.
type tally struct {
	changed, skipped, output, held, conflicts int
	// ofGit has a sentence for each step about a repository.
	ofGit []string
}

func (t *tally) add(step api.Step, updates bool) {
	name, in := shownPath(step.Path, step.Type), ""
	if step.Path != "." {
		in = " in " + step.Path.String()
	}
	switch {
	case step.Action == api.Skip && updates:
		t.conflicts++
		say("%s has a conflict: %s.", name, step.Reason)
	case step.Action == api.Leave && step.Reason == api.LeftOutput:
		t.output++
	case step.Action == api.Leave && step.Reason == "":
		t.skipped++
	case step.Action == api.Leave && !updates:
		say("%s is left out: it %s.", name, step.Reason)
	case step.Action == api.Skip || step.Action == api.Leave:
		say("%s %s", name, step.Reason)
	case step.Action == api.Hold:
		t.held++
	case step.Action == api.Keep:
		t.ofGit = append(t.ofGit, fmt.Sprintf("Kept %s%s.", step.Ref, in))
	case step.Action != api.Commit:
		t.changed++
	case updates:
		t.ofGit = append(t.ofGit, fmt.Sprintf("It has the commits of %s%s, with %d of its own on top.", string(step.Ref), in, step.Commits))
	case step.Commits > 0:
		t.ofGit = append(t.ofGit, fmt.Sprintf("Put %s on %s%s.", count(step.Commits, "commit"), string(step.Ref), in))
	default:
		t.ofGit = append(t.ofGit, fmt.Sprintf("Moved the index or HEAD of %s%s.", string(step.Ref), in))
	}
}

func (c *cli) apply(t target, name draft.Name, q control.DraftRequest) error {
	var session string
	var sum tally
	err := t.client.ApplyDraft(api.DraftName(name), q, func(m api.Message) error {
		if m.Plan != nil {
			session = m.Plan.As
			return nil
		}
		switch sum.add(*m.Step, false); {
		case c.json:
			return json.NewEncoder(os.Stdout).Encode(m.Step)
		case !q.DryRun || m.Step.Action == api.Skip:
		case m.Step.Action == api.Commit:
			fmt.Println(inert(fmt.Sprintf("%-8s %d on %s", m.Step.Action, m.Step.Commits, string(m.Step.Ref))))
		case m.Step.Action == api.Keep:
			fmt.Printf("%-8s %s\n", m.Step.Action, m.Step.Ref)
		default:
			fmt.Printf("%-8s %s\n", m.Step.Action, shownPath(m.Step.Path, m.Step.Type))
		}
		return nil
	})
	if err != nil || c.json || q.DryRun {
		return err
	}
	sentences := sum.ofGit
	if sum.changed > 0 {
		sentences = append([]string{fmt.Sprintf("Applied the draft %s to %s.", name, count(sum.changed, "path"))}, sentences...)
	} else if len(sentences)+sum.held == 0 {
		sentences = []string{fmt.Sprintf("The draft %s has nothing to apply.", name)}
	}
	if sum.output > 0 {
		sentences = append(sentences, fmt.Sprintf("Left %s that changed in the real directory too.", count(sum.output, "scratch or build path")))
	}
	if sum.held > 0 {
		sentences = append(sentences, fmt.Sprintf("Held %s: see `guardfs held diff`, then `guardfs held apply`.", count(sum.held, "protected path")))
	}
	if sum.skipped > 0 {
		sentences = append(sentences, fmt.Sprintf("The draft stays, for the %s left out.", count(sum.skipped, "path")))
	}
	if session != "" {
		sentences = append(sentences, "To take it back: guardfs undo --session "+session)
	}
	fmt.Println(inert(strings.Join(sentences, " ")))
	return nil
}

func (c *cli) draftUpdateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update [flags] NAME",
		Short: "Merge the real directory's newer files and commits into a draft",
		Long: "Merge the real directory's newer files and commits into a draft.\n\n" +
			"The draft's own commits go on top. A conflict gets markers in the draft, and the exit status is 1.",
		Args:              arguments(1, 1),
		ValidArgsFunction: c.completeDraft,
		RunE:              func(_ *cobra.Command, args []string) error { return c.onDraft(args[0], c.update) },
	}
	c.jsonFlag(cmd)
	return cmd
}

func (c *cli) update(t target, name draft.Name) error {
	var sum tally
	err := t.client.UpdateDraft(api.DraftName(name), func(m api.Message) error {
		if sum.add(*m.Step, true); c.json {
			return json.NewEncoder(os.Stdout).Encode(m.Step)
		}
		return nil
	})
	switch paths := sum.changed + sum.conflicts; {
	case err != nil:
		return err
	case c.json:
	case paths+len(sum.ofGit) == 0:
		fmt.Printf("The draft %s is up to date.\n", name)
	default:
		fmt.Println(inert(strings.Join(append([]string{fmt.Sprintf("Updated %s in the draft %s.", count(paths, "path"), name)}, sum.ofGit...), " ")))
	}
	if sum.conflicts > 0 {
		return fmt.Errorf("resolve %s in a run with --draft %s, and commit if the work was committed. Then: guardfs draft apply %[2]s", count(sum.conflicts, "conflict"), name)
	}
	return nil
}
