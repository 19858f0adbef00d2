package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/daemon"
	"guardfs/internal/rules/policy"
)

// policyFlags are the last two layers of the policy.
type policyFlags struct {
	mode, gate, file string
	writable, reveal []string
	noNet, signTags  bool
	// Without a preset, the command's name chooses one.
	preset, command string
	// opened is kept, since the file may be a pipe.
	opened *policy.Loaded
}

func (f *policyFlags) register(cmd *cobra.Command, writableUsage string) {
	f.registerContainment(cmd, writableUsage)
	cmd.Flags().StringVar(&f.gate, "gate", "", "gate `MODE`: enforce, warn or off")
	completeWords(cmd, "gate", string(gate.Enforce), string(gate.Warn), string(gate.Off))
}

// registerContainment adds the flags that say what may be changed.
func (f *policyFlags) registerContainment(cmd *cobra.Command, writableUsage string) {
	flags := cmd.Flags()
	flags.StringVar(&f.mode, "mode", "", "containment `MODE`: read-only, workspace-write or danger-full-access")
	flags.StringArrayVar(&f.writable, "writable", nil, writableUsage)
	flags.StringVar(&f.file, "policy", "", "read `FILE` as the last policy layer")
	completeWords(cmd, "mode", string(containment.ReadOnly), string(containment.WorkspaceWrite), string(containment.FullAccess))
	_ = cmd.MarkFlagDirname("writable")
}

func completeWords(cmd *cobra.Command, flag string, words ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// registerSandbox adds the flags that mean nothing to a plain mount.
func (f *policyFlags) registerSandbox(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.noNet, "no-net", false, "leave only a loopback of the run's own")
	flags.BoolVar(&f.signTags, "sign-tags", false, "have your tags signed, as your commits are")
	flags.StringArrayVar(&f.reveal, "reveal", nil, "do not hide the credential or socket at `PATH` (repeatable)")
	flags.StringVar(&f.preset, "preset", "", "use the preset `NAME`: claude, codex, gemini, opencode or none (default: the command's name)")
}

// load returns the effective policy. A relative --writable starts at base.
func (f *policyFlags) load(cmd *cobra.Command, workspace, base string) (policy.Policy, error) {
	loaded, err := f.open(cmd, workspace, base)
	return loaded.Policy, err
}

func (f *policyFlags) open(cmd *cobra.Command, workspace, base string) (policy.Loaded, error) {
	if f.opened != nil {
		return *f.opened, nil
	}
	sources := policy.Sources{Workspace: workspace, File: f.file, NoNet: f.noNet, SignTags: f.signTags, Preset: f.preset, Command: f.command}
	if cmd.Flag("mode").Changed {
		if err := sources.Mode.UnmarshalText([]byte(f.mode)); err != nil {
			return policy.Loaded{}, err
		}
	}
	if cmd.Flags().Changed("gate") {
		if err := sources.Gate.UnmarshalText([]byte(f.gate)); err != nil {
			return policy.Loaded{}, err
		}
	}
	if slices.Contains(f.writable, "") {
		return policy.Loaded{}, errors.New("--writable is empty. Give it a directory, or leave it out")
	}
	if slices.Contains(f.reveal, "") {
		return policy.Loaded{}, errors.New("--reveal is empty. Give it a path, or leave it out")
	}
	sources.Writable, sources.Reveal = startAt(base, f.writable...), startAt(base, f.reveal...)
	loaded, err := policy.Open(sources)
	if err == nil {
		f.opened = &loaded
	}
	return loaded, err
}

// startAt makes paths absolute. What ".." means depends on symlinks, so it stays.
func startAt(base string, paths ...string) (full []string) {
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = base + "/" + path
		}
		full = append(full, path)
	}
	return full
}

const writableUsage = "also allow writes below `DIR` (repeatable)"

func (c *cli) policyCommand() *cobra.Command {
	var flags policyFlags
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Print the policy that a run with these flags would get",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			place, err := daemon.Find(c.dir)
			if err != nil {
				return err
			}
			effective, err := flags.load(cmd, place.Workspace, place.Dir)
			if err != nil {
				return err
			}
			if c.json {
				return printJSON(policy.Pack(effective))
			}
			text, err := effective.TOML()
			if err == nil {
				_, err = os.Stdout.Write(text)
			}
			return err
		},
	}
	flags.register(cmd, writableUsage)
	flags.registerSandbox(cmd)
	c.jsonFlag(cmd)
	return cmd
}
