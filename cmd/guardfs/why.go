package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"guardfs/internal/control"
	"guardfs/internal/policy"
	"guardfs/internal/report"
)

func (c *cli) whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why [flags] [PATH]",
		Short: "Show the last refusals, or what a write to a path would meet",
		Args:  arguments(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			t, err := find(c.dir)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return c.refusals(t)
			}
			return c.why(t, args[0])
		},
	}
	c.sessionFlag(cmd)
	c.jsonFlag(cmd)
	return cmd
}

func (c *cli) refusals(t target) error {
	events := []report.Event{}
	err := t.ask(func() error {
		latest, err := t.client.Refusals()
		events = append(events, latest...)
		return err
	})
	noDaemon := errors.Is(err, control.ErrNoDaemon)
	if err != nil && !noDaemon {
		return err
	}
	events = slices.DeleteFunc(events, func(e report.Event) bool { return c.session != "" && e.Session != c.session })
	switch {
	case c.json:
		return printJSON(events)
	case noDaemon:
		fmt.Printf("No refusals: no daemon is running for %s.\n", report.Path(t.place.Workspace))
	case len(events) == 0:
		fmt.Println("No refusals.")
	}
	for _, e := range events {
		outcome := ""
		if e.Kind == report.Warned {
			outcome = " (let through: warn mode)"
		}
		fmt.Println(inert(fmt.Sprintf("%s %s (%s)%s: %s: %s", e.Time.Local().Format(time.TimeOnly), e.Session, e.Program, outcome, e.Code, e.Message)))
	}
	return nil
}

func (c *cli) why(t target, given string) error {
	path, err := t.place.Relative(given)
	if err != nil {
		return err
	}
	// With no session to speak for, the useful answer is what a new run would meet.
	var fresh *policy.Policy
	if c.session == "" && t.sessionless() {
		effective, err := policy.Load(policy.Sources{Workspace: t.place.Workspace})
		if err != nil {
			return err
		}
		fresh = &effective
	}
	var why report.Why
	err = t.demand(func() (err error) {
		if fresh != nil {
			run, err := t.client.StartRun("", *fresh, control.RunEvents{})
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
	if c.json {
		return printJSON(why)
	}
	fmt.Println(why.Path)
	if fresh != nil {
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
	default:
		field("a write", "is allowed")
	}
	return nil
}
