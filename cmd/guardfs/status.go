package main

import (
	"errors"
	"fmt"

	"guardfs/internal/api"
	"guardfs/internal/control/client"

	"github.com/spf13/cobra"
)

func (c *cli) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the daemon, its sessions and its counters",
		Args:  arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			t, err := find(c.dir)
			if err != nil {
				return err
			}
			status, err := t.status()
			if err == nil {
				settings, _ := collectHeld(func(answer api.Answer) error { return t.settings(api.ListHeld, api.HeldRequest{}, answer) }) // held list says what is wrong
				status.Held = append(status.Held, settings...)
			} else if errors.Is(err, client.ErrNoDaemon) && !c.json { // held changes outlive it
				if held, _ := collectHeld(func(answer api.Answer) error { return t.held(api.ListHeld, api.HeldRequest{}, answer) }); len(held) > 0 {
					fmt.Println(api.Path(t.place.Workspace))
					c.printHeld(held)
				}
			}
			if err != nil {
				return err
			}
			if c.json {
				return printJSON(status)
			}
			c.printStatus(status)
			return nil
		},
	}
	c.jsonFlag(cmd)
	return cmd
}

func (t target) status() (status api.Status, err error) {
	err = t.ask(func() (err error) {
		status, err = t.client.Status()
		return err
	})
	return status, err
}

func (c *cli) printStatus(status api.Status) {
	fmt.Println(status.Workspace)
	field("pid", "%d (up %s)", status.PID, since(status.Started))
	field("socket", "%s", status.Socket)
	if status.Private {
		field("mountpoint", "%s (private)", status.Mountpoint)
	} else {
		field("mountpoint", "%s", status.Mountpoint)
	}
	if status.Draft != "" {
		field("draft", "%s", status.Draft)
	}
	n := status.Counters
	field("gate", "observations %d, writes %d, refusals %d, warnings %d", n.Observations, n.Writes, n.Refusals, n.Warnings)
	field("files", "cached %d, open %d", n.CachedFiles, n.OpenFiles)
	field("directories", "watched %d, unwatched %d", n.Watches, n.Unwatched)
	var requests uint64
	for _, each := range status.Requests {
		requests += each
	}
	field("requests", "%d", requests)
	for _, s := range status.Sessions {
		field("session", "%s: %s, %s, gate %s, %s observed, started %s ago%s",
			s.Name, count(s.Runs, "live run"), s.Mode, s.Gate, count(s.Observed, "path"), since(s.Started), hookStates[s.Hooks])
	}
	for _, one := range status.SetAside {
		field("set aside", "%s ago, %s", since(one.Time), one)
	}
	c.printHeld(status.Held)
	for _, one := range status.Drafts {
		field("draft", "%s", draftLine(one))
	}
}

func (c *cli) printHeld(held []api.Held) {
	for _, line := range heldLines(held, c.dir) {
		field("held", "%s", line)
	}
}

var hookStates = map[api.Hooks]string{api.HooksLive: ", hooks live", api.HooksAbsent: ", no hooks (the agent's writes are judged by content)"}
