package main

import (
	"maps"
	"slices"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"guardfs"
	"guardfs/internal/rules/policy"
)

// addCompletions tells the shell what to offer, for cmd and all below it,
// where its default of file names would be wrong.
func addCompletions(cmd *cobra.Command) {
	for name, complete := range map[string]cobra.CompletionFunc{
		"preset":  completePreset,
		"session": cobra.NoFileCompletions,
		"version": cobra.NoFileCompletions,
	} {
		if cmd.Flags().Lookup(name) != nil {
			_ = cmd.RegisterFlagCompletionFunc(name, complete) // A command's own comes first.
		}
	}
	if cmd.ValidArgsFunction == nil && cmd.ValidArgs == nil && !cmd.HasSubCommands() {
		cmd.ValidArgsFunction = completeArgument
	}
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
}

// completeArgument offers file names while the command takes one more argument.
func completeArgument(cmd *cobra.Command, args []string, word string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if cmd.ValidateArgs(args) == nil && cmd.ValidateArgs(append(slices.Clip(args), word)) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveDefault
}

// completePreset offers the presets of the default policy.
func completePreset(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var defaults struct{ Preset map[string]struct{} }
	if err := toml.Unmarshal([]byte(guardfs.DefaultPolicy), &defaults); err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return append(slices.Sorted(maps.Keys(defaults.Preset)), policy.NoPreset), cobra.ShellCompDirectiveNoFileComp
}
