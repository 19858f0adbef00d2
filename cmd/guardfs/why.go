package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"guardfs/containment/sandbox"
	"guardfs/internal/api"
	"guardfs/internal/control/client"
	"guardfs/internal/rules/confine"
	"guardfs/internal/rules/policy"
)

func (c *cli) whyCommand() *cobra.Command {
	var flags policyFlags
	cmd := &cobra.Command{
		Use:   "why [flags] [PATH]",
		Short: "Show the last refusals, or what a write to a path would meet",
		Args:  arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := find(c.dir)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return c.refusals(t)
			}
			return c.why(cmd, &flags, t, args[0])
		},
	}
	flags.register(cmd, writableUsage)
	flags.registerSandbox(cmd)
	c.sessionFlag(cmd)
	c.jsonFlag(cmd)
	return cmd
}

func (c *cli) refusals(t target) error {
	events := []api.Event{}
	err := t.ask(func() error {
		latest, err := t.client.Refusals()
		events = append(events, latest...)
		return err
	})
	noDaemon := errors.Is(err, client.ErrNoDaemon)
	if err != nil && !noDaemon {
		return err
	}
	events = slices.DeleteFunc(events, func(e api.Event) bool { return c.session != "" && e.Session != c.session })
	switch {
	case c.json:
		return printJSON(events)
	case noDaemon:
		fmt.Printf("No refusals: no daemon is running for %s.\n", api.Path(t.place.Workspace))
	case len(events) == 0:
		fmt.Println("No refusals.")
	}
	for _, e := range events {
		outcome := ""
		if e.Kind == api.Warned {
			outcome = " (let through: warn mode)"
		}
		fmt.Println(inert(fmt.Sprintf("%s %s (%s)%s: %s: %s", e.Time.Local().Format(time.TimeOnly), e.Session, e.Program, outcome, e.Code, e.Message)))
	}
	return nil
}

func (c *cli) why(cmd *cobra.Command, flags *policyFlags, t target, given string) error {
	own := t
	t, path, outside := own.holding(given)
	if given == "" {
		return outside
	}
	// With no session to speak for, the useful answer is what a new run would meet.
	var fresh *policy.Policy
	if c.session == "" && !t.inRun() && (outside != nil || t.sessionless()) {
		loaded, err := flags.open(cmd, t.place.Workspace, t.place.Dir)
		if err != nil {
			return err
		}
		l, err := t.layOut(loaded)
		if err != nil {
			return err
		}
		for _, w := range l.workspaces {
			if inside, err := w.place.Relative(given); err == nil {
				t, path, outside, fresh = w.target, inside, nil, &w.enforced
			}
		}
	}
	// An absolute path into a workspace is the sandbox's business under Landlock.
	if outside != nil || filepath.IsAbs(given) {
		view, session, err := viewOf(cmd, flags, own)
		if err != nil && outside != nil {
			return err
		}
		verdict := view.At(startAt(t.place.Dir, given)[0])
		if outside != nil || (verdict.Zone == sandbox.ZoneWorkspace || verdict.Served != "") && c.session == "" {
			why := confine.Why(verdict)
			why.Session = session
			return c.printWhy(why, session == "")
		}
	}
	var why api.Why
	err := t.demand(func() (err error) {
		if fresh != nil {
			run, err := t.client.StartRun("", *fresh, client.RunEvents{})
			if err != nil {
				return err
			}
			defer run.End()
		}
		why, err = t.client.Why(c.session, path)
		return err
	})
	if err != nil {
		return err
	}
	return c.printWhy(why, fresh != nil)
}

// viewOf returns the plan of the run that this process is in, or else of a new one.
func viewOf(cmd *cobra.Command, flags *policyFlags, t target) (view sandbox.View, session string, err error) {
	if inherited := sandbox.Inherited(os.Environ()); inherited != nil {
		return *inherited, os.Getenv(sessionEnv), nil
	}
	spec, err := flags.preview(cmd, t.place)
	if err != nil {
		return view, "", err
	}
	support, err := sandbox.Probe()
	if err != nil {
		return view, "", err
	}
	view, err = sandbox.Preview(spec, support.Backend)
	return view, "", err
}

func (c *cli) printWhy(why api.Why, fresh bool) error {
	if c.json {
		return printJSON(why)
	}
	fmt.Println(why.Path)
	if fresh {
		field("session", "a new run")
	} else {
		field("session", "%s", why.Session)
	}
	if why.Class != "" {
		field("class", "%s (%s)", why.Class, why.Rule)
	} else {
		field("rule", "%s", why.Rule)
	}
	switch {
	case !why.Allowed:
		field("a write", "is refused: %s: %s", why.Code, why.Message)
	case why.Code != "":
		field("a write", "is allowed with a warning: %s: %s", why.Code, why.Message)
	case why.Message != "":
		field("a write", "is allowed, but %s", why.Message)
	default:
		field("a write", "is allowed")
	}
	return nil
}
