package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"guardfs/containment"
	"guardfs/containment/sandbox"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control/client"
	"guardfs/internal/daemon"
	"guardfs/internal/held"
	"guardfs/internal/held/view"
	"guardfs/internal/statepath"
	"guardfs/internal/workspace"
)

const (
	nothingHeld = "Nothing is held."
	// maxNamed is how many paths the line at the end of a run names.
	maxNamed = 8
)

func (c *cli) heldCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "held",
		Short: "List, show, apply or discard the changes that runs have made to protected paths",
		Long: "List, show, apply or discard the changes that runs have made to protected paths.\n\n" +
			"Such a path could run something outside the sandbox, so its change waits for you. Until you\n" +
			"apply it, only runs with the writer's rights and preset see it.",
		Example:                    "  guardfs held diff\n  guardfs held apply .vscode\n  guardfs held discard",
		Args:                       subcommand,
		SuggestionsMinimumDistance: 2,
		RunE:                       func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		c.heldSubcommand(api.ListHeld, "List the held changes", c.listHeld),
		c.heldSubcommand(api.DiffHeld, "Show held changes as a patch", func(ask func(api.Answer) error) error { return ask(patchPrinter()) }),
		c.heldSubcommand(api.ApplyHeld, "Make held changes in the real directory", c.settleHeld("Applied")),
		c.heldSubcommand(api.DiscardHeld, "Drop held changes, for good", c.settleHeld("Discarded")))
	return cmd
}

func (c *cli) heldSubcommand(command api.HeldCommand, short string, show func(ask func(api.Answer) error) error) *cobra.Command {
	var q api.HeldRequest
	cmd := &cobra.Command{
		Use:   string(command) + " [flags] [PATH]...",
		Short: short,
		RunE: func(_ *cobra.Command, args []string) error {
			t, err := find(c.dir)
			if err == nil {
				q.Paths, err = t.heldPaths(args)
			}
			if err != nil {
				return err
			}
			if command.Changes() {
				defer t.endReviews()
			}
			var remarks remarks
			return remarks.after(show(func(answer api.Answer) error { return t.held(command, q, remarks.before(answer)) }))
		},
	}
	cmd.Flags().StringVar(&q.Rights, "rights", "", "take only the changes that runs with the rights `ID` have made, as list shows it")
	if command == api.ApplyHeld {
		cmd.Flags().BoolVarP(&q.Force, "force", "f", false, "replace a real file that has changed since; what it held is kept")
	}
	if command != api.DiffHeld {
		c.jsonFlag(cmd)
	}
	return cmd
}

// heldPaths is relative, but for the paths outside the workspace, which become absolute.
func (t target) heldPaths(args []string) (paths []api.Path, _ error) {
	for _, arg := range args {
		path, err := t.place.Relative(arg)
		if err != nil && arg == "" {
			return nil, err
		} else if err != nil {
			if !filepath.IsAbs(arg) {
				arg = t.place.Dir + "/" + arg
			}
			actual, _ := sandbox.Trace(arg)
			path = api.Path(actual)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// held carries out a command on the workspace's changes, and then on those to agents' settings.
func (t target) held(command api.HeldCommand, q api.HeldRequest, answer api.Answer) (err error) {
	inside, outside := q, q
	inside.Paths, outside.Paths = nil, nil
	for _, path := range q.Paths {
		if filepath.IsAbs(string(path)) {
			outside.Paths = append(outside.Paths, path)
		} else {
			inside.Paths = append(inside.Paths, path)
		}
	}
	if q.Paths != nil && outside.Paths == nil {
		return t.heldInside(command, q, answer)
	}
	settings, unread := collectHeld(func(answer api.Answer) error { return t.settings(api.ListHeld, outside, answer) })
	for _, top := range outside.Paths {
		if !slices.ContainsFunc(settings, func(one api.Held) bool { return containment.Within(string(top), string(one.Path)) }) {
			return cmp.Or(unread, held.NoneAt(top))
		}
	}
	if q.Paths == nil || inside.Paths != nil {
		err = t.heldInside(command, inside, answer)
	}
	// The rights may have only settings.
	var missing *api.Error
	if q.Paths == nil && len(settings) > 0 && errors.As(err, &missing) && missing.Code == gate.NotFound {
		err = nil
	}
	if err != nil || unread != nil {
		return cmp.Or(err, unread)
	}
	return t.settings(command, outside, answer)
}

// endReviews forgets what diffs have shown, if nothing is held any more. A run cannot tell.
func (t target) endReviews() {
	if statepath.Dir() == "" || t.inRun() {
		return
	}
	quiet := true
	if t.held(api.ListHeld, api.HeldRequest{}, func(api.Message) error { quiet = false; return nil }) == nil && quiet {
		held.EndReviews(statepath.Dir(), t.place.Workspace)
	}
}

// heldInside is held for the workspace. Only a daemon changes what is held there, so one is started for that.
func (t target) heldInside(command api.HeldCommand, q api.HeldRequest, answer api.Answer) error {
	request := func() error { return t.client.Held(command, q, answer) }
	err := t.ask(request)
	if !errors.Is(err, client.ErrNoDaemon) || os.Getenv(daemon.SocketEnv) != "" {
		return err
	}
	if command == api.DiffHeld && statepath.Dir() != "" { // one that shows nothing is noted too
		if err := os.MkdirAll(statepath.Held(statepath.Dir(), t.place.Workspace), 0o700); err != nil {
			return fmt.Errorf("cannot note what the diff has shown (%w): make $XDG_STATE_HOME/guardfs writable", api.Cause(err))
		}
	}
	_, err = os.Stat(statepath.Held(statepath.Dir(), t.place.Workspace))
	stored := !errors.Is(err, fs.ErrNotExist)
	if stored && command.Changes() {
		return t.demand(request)
	}
	return t.locally(false, func(w *workspace.Workspace, self workspace.Caller) error {
		views := view.New(w)
		defer views.Close()
		if stored {
			_ = views.Load(statepath.Dir()) // the command says what is missing
		}
		return views.Do(context.Background(), self, command, q, answer)
	})
}

func collectHeld(ask func(api.Answer) error) (list []api.Held, err error) {
	list = []api.Held{}
	err = ask(func(m api.Message) error {
		if m.Held != nil {
			list = append(list, *m.Held)
		}
		return nil
	})
	return list, err
}

func (c *cli) listHeld(ask func(api.Answer) error) error {
	list, err := collectHeld(ask)
	if err != nil {
		return err
	} else if c.json {
		return printJSON(list)
	}
	for _, line := range heldLines(list, c.dir) {
		fmt.Println(inert(line))
	}
	return nil
}

// heldLines describes changes. Dir is the -C that the user gave.
func heldLines(list []api.Held, dir string) (lines []string) {
	several := slices.ContainsFunc(list, func(one api.Held) bool { return one.Rights != list[0].Rights })
	for _, one := range list {
		line := fmt.Sprintf("%s %s: by %s, %s ago", one.Action, shownPath(one.Path, one.Type), one.Session, since(one.Time))
		if len(one.Keys) > 0 {
			line += ", in the keys " + somePaths(one.Keys)
		}
		if several {
			line += ", with the rights " + one.Rights
		}
		if one.Conflict {
			line += "; conflict: the real one has changed since"
		} else if one.Staged {
			line += "; git's index has it, so the real one looks modified until: " + programIn(dir) + " held apply"
		}
		lines = append(lines, line)
	}
	return lines
}

func somePaths(paths []api.Path) string {
	var names []string
	for _, path := range paths[:min(len(paths), maxNamed)] {
		names = append(names, path.String())
	}
	if more := len(paths) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}

// nameHeld tells the user, as a run ends, what is held for it in its own workspace or a second one.
func nameHeld(second string, paths []api.Path) {
	if len(paths) > 0 {
		fmt.Fprintln(os.Stderr, inert(about(second, "guardfs: changes to protected paths are held: "+somePaths(paths)+
			". See them: guardfs held diff. Keep them: guardfs held apply. Drop them: guardfs held discard")))
	}
}

// settleHeld shows what an apply or a discard has done.
func (c *cli) settleHeld(verb string) func(func(api.Answer) error) error {
	return func(ask func(api.Answer) error) error {
		var session string
		var done, settings, skipped int
		err := ask(func(m api.Message) error {
			switch step := m.Step; {
			case m.Plan != nil:
				session = m.Plan.As
				return nil
			case step.Action == api.Skip:
				skipped++
				say("%s stays held: %s", shownPath(step.Path, step.Type), step.Reason)
			case !c.json:
				if done++; filepath.IsAbs(string(step.Path)) {
					settings++
				}
				fmt.Printf("%s %s\n", step.Action, shownPath(step.Path, step.Type))
			}
			if c.json {
				return json.NewEncoder(os.Stdout).Encode(m.Step)
			}
			return nil
		})
		switch undo := programIn(c.dir) + " undo --session " + session; {
		case err != nil:
			return err
		case done > settings && settings > 0 && session != "":
			fmt.Printf("%s %s. To take back those in the workspace: %s\n", verb, count(done, "held change"), undo)
		case done > settings && session != "":
			fmt.Printf("%s %s. To take that back: %s\n", verb, count(done, "held change"), undo)
		case done > 0:
			fmt.Printf("%s %s.\n", verb, count(done, "held change"))
		case skipped == 0 && !c.json:
			fmt.Println(nothingHeld)
		}
		if skipped > 0 {
			return exitStatus(statusFailed)
		}
		return nil
	}
}
