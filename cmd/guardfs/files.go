package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"guardfs/internal/api"
	"guardfs/internal/control/client"
)

func (c *cli) statCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stat [flags] PATH...",
		Short: "Show a file's version and class, and which sessions are current or stale",
		Args:  arguments(1, -1),
		RunE: func(_ *cobra.Command, args []string) error {
			t, err := find(c.dir)
			if err != nil {
				return err
			}
			return c.eachFile(t, args, client.Client.Stat, printFile)
		},
	}
	c.sessionFlag(cmd)
	c.jsonFlag(cmd)
	return cmd
}

func (c *cli) observeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "observe [flags] PATH...",
		Short: "Count files, or all below a directory, as read, and release others' work in them",
		Args:  arguments(1, -1),
		RunE: func(_ *cobra.Command, args []string) error {
			t, err := find(c.dir)
			if err != nil {
				return err
			}
			if c.session == "" && t.sessionless() {
				return errors.New("there is no session to observe for. Use this under `guardfs run` or on a mount, or give --session NAME")
			}
			return c.eachFile(t, args, client.Client.Observe, func(api.File) {})
		},
	}
	c.sessionFlag(cmd)
	c.jsonFlag(cmd)
	return cmd
}

// eachFile asks about each path. As with cat, one bad path does not stop the rest.
func (c *cli) eachFile(own target, paths []string, ask func(client.Client, string, api.Path) (api.File, error), show func(api.File)) (failed error) {
	for _, given := range paths {
		t, path, err := own.holding(given)
		var file api.File
		if err == nil {
			err = t.demand(func() (err error) {
				file, err = ask(t.client, c.session, path)
				return err
			})
			// Anything but a fault of this path would come again for each one.
			if refusal, ok := errors.AsType[*api.Error](err); err != nil && (!ok || refusal.Path == "") {
				return err
			}
		}
		switch {
		case err != nil:
			say("%v", err)
			failed = exitStatus(statusFailed)
		case c.json:
			if err := printJSON(file); err != nil {
				return err
			}
		default:
			show(file)
		}
	}
	return failed
}

func printFile(file api.File) {
	fmt.Println(file.Path)
	if file.Type == api.Regular {
		field("version", "%s", file.Version)
		field("size", "%d", file.Size)
	} else {
		field("type", "%s", file.Type)
	}
	field("class", "%s (%s)", file.Class, file.Rule)
	if w := file.LastWriter; w != nil {
		field("last writer", "%s (%s), %s ago", w.Session, w.Program, since(w.Time))
	}
	if len(file.Current) > 0 {
		field("current", "%s", strings.Join(file.Current, ", "))
	}
	if len(file.Stale) > 0 {
		field("stale", "%s", strings.Join(file.Stale, ", "))
	}
}
