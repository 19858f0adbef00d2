// Package policy reads the layers of configuration into one Policy.
//
// The layers, later over earlier, are the embedded policy.toml, the user's
// file, the workspace's .guardfs.toml, the file named by --policy, and flags.
// A mode replaces the earlier one. A list adds to the earlier one; "!ENTRY"
// takes an entry out and "!*" takes out all that came before.
//
// A [preset.NAME] table holds [sandbox] keys. If it is chosen, they go over the
// rest of their own layer, so that a later layer still has the last word.
//
// The workspace's file comes with a cloned repository, so it is not trusted:
// see trust.go.
//
// To add a setting, give it a field in Policy, a row in keys.go and a default
// in policy.toml.
package policy
