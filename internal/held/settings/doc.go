// Package settings holds the changes that runs make to an agent's settings outside
// the workspace.
//
// Each run works on private copies, and Layer.Reconcile carries a copy's changes
// into the store and the store's and the real file's into the copy. The store is a
// held.Store of its own, whose layers lie over "/". Runs and commands use it
// directly, one at a time, under a lock file.
//
// Only regular files are held. A state file is held by key: its content in the
// store maps each key to a base and a new value.
package settings
