// Package workspace checks a change and makes it, as one step. The mount and
// the control socket both go through it, so they share one gate and one
// containment check (judge.go).
//
// An operation opens its target beneath the root, locks the file, compares the
// real file's stamp with the version it knew (file.go), asks the gate, makes
// the system call, and records the new version before it unlocks. It runs
// inside do (request.go), which does whatever may take long with no lock held:
// waiting for a half-written file, and explaining a refusal.
//
// Errors are a unix.Errno from the real directory, or a *api.Error.
//
// Lock order:
//
//	the tree's names, then a directory (see package tree)
//	file.mu       a file's content and version; two only inside a rename
//	files.mu      the table of files
//	the tree's tables, a gate.Session, the events, the history
package workspace
