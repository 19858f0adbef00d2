package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/control/client"
	"guardfs/internal/daemon"
)

func (c *cli) mountCommand() *cobra.Command {
	var flags policyFlags
	var foreground, allowOther bool
	cmd := &cobra.Command{
		Use:   "mount [flags] DIR [MOUNTPOINT]",
		Short: "Mount a guarded mirror of a directory, in place if no mountpoint is given",
		Long: "Mount a guarded mirror of a directory, in place if no mountpoint is given.\n\n" +
			"Each POSIX session is one session there. Only the mount is governed: to confine\n" +
			"a whole process, use `guardfs run`, which joins this mount's daemon.",
		Args: arguments(0, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			t, mountpoint, err := c.mountTarget(cmd, args)
			if err != nil {
				return err
			}
			plain, err := flags.load(cmd, t.place.Workspace, t.place.Workspace)
			if err != nil {
				return err
			}
			for _, dir := range flags.writable {
				if _, err := t.place.Relative(dir); err != nil {
					return fmt.Errorf("--writable %s is outside the directory, and a mount governs nothing else. Name a subdirectory, or use `guardfs run`", api.Path(dir))
				}
			}
			config := t.config(plain)
			config.Mountpoint, config.AllowOther = api.Path(mountpoint), allowOther
			if err := config.Check(); err != nil {
				return err
			}
			return t.mount(config, foreground)
		},
	}
	cmd.Flags().BoolVar(&foreground, "foreground", false, "stay in the foreground, and log to stderr too")
	cmd.Flags().BoolVar(&allowOther, "allow-other", false, "let other users into the mount")
	flags.register(cmd, "in read-only mode, allow writes below `SUBDIR` of the workspace (repeatable)")
	return cmd
}

// operand makes a directory argument relative to -C, as git does.
func (c *cli) operand(dir string) string {
	if c.dir == "" || dir == "" || filepath.IsAbs(dir) {
		return dir
	}
	return c.dir + "/" + dir
}

func (c *cli) mountTarget(cmd *cobra.Command, args []string) (t target, mountpoint string, err error) {
	if len(args) == 0 {
		if c.dir == "" {
			return t, "", arguments(1, 2)(cmd, args)
		}
		args = []string{"."}
	}
	source, err := daemon.Resolve(c.operand(args[0]))
	if err != nil {
		return t, "", err
	}
	if slices.Contains(daemon.Address{Workspace: source.Workspace}.Mountpoints(), source.Mountpoint) {
		return t, "", errMounted(api.Path(source.Workspace), api.Path(source.Mountpoint))
	}
	mountpoint = source.Dir
	if len(args) == 2 {
		at, err := daemon.Resolve(c.operand(args[1]))
		if err == nil && at.Mountpoint != "" {
			// If that mount was dead, it has just been removed.
			at, err = daemon.Resolve(c.operand(args[1]))
		}
		if err != nil {
			return t, "", err
		}
		if at.Mountpoint != "" {
			return t, "", errMounted(api.Path(at.Workspace), api.Path(at.Mountpoint))
		}
		mountpoint = at.Dir
	}
	t, err = targetAt(daemon.Place{Workspace: source.Dir, Dir: source.Dir})
	return t, mountpoint, err
}

func errMounted(workspace, mountpoint api.Path) error {
	return fmt.Errorf("%s is already mounted at %s. Use that mount, or first run: guardfs unmount %[2]s", workspace, mountpoint)
}

func (t target) mount(config daemon.Config, foreground bool) error {
	cwd, _ := unix.Getwd()
	ready := func() {
		if containment.Within(string(config.Mountpoint), cwd) {
			say(`your shell is still in the directory below the mount, unguarded. Enter the mount with: cd "$PWD"`)
		}
	}
	for range attempts {
		err := t.makeWay()
		if err == nil && foreground {
			err = daemon.Serve(config, os.Stderr, ready)
		} else if err == nil {
			if err = daemon.Start(config); err == nil {
				ready()
			}
		}
		if !errors.Is(err, daemon.ErrRunning) {
			return err
		}
	}
	return errors.New("new runs keep starting the workspace's daemon. Let them end, then retry")
}

// makeWay stops a private daemon that has no live runs.
func (t target) makeWay() error {
	status, err := t.client.Status()
	var result api.Stopped
	if err == nil {
		if !status.Private {
			return errMounted(status.Workspace, status.Mountpoint)
		}
		result, err = t.client.Stop(api.StopRequest{IfIdle: true})
	}
	switch {
	case errors.Is(err, client.ErrNoDaemon):
		return nil
	case err == nil && len(result.Drafts) > 0:
		return errDrafts(result.Drafts, "then retry")
	case err == nil && result.Runs > 0:
		return fmt.Errorf("%s is in use by %s. Retry when no run is live, or first cut them off with: guardfs unmount %[1]s", status.Workspace, count(result.Runs, "live run"))
	}
	return err
}
