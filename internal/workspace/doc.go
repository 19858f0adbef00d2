// Package workspace checks a change and makes it, as one step. The mount and
// the control socket both go through it, so they share one sequence of checks
// (check.go): containment, protection, the gate, the history's veto.
//
// An operation opens its target beneath the root, locks the file (package
// versions), states its intent to the checks, makes the system call, and records
// the new version before it unlocks. It runs inside do (request.go), which does
// whatever may take long with no lock held: waiting for a half-written file, and
// explaining a refusal.
//
// Errors are a unix.Errno from the real directory, or a *api.Error.
//
// Lock order:
//
//	the tree's names, then a directory (see package tree)
//	a file, then the table of files (see package versions)
//	the tree's tables, a gate.Session, the seen bytes, the events, the draft, the history
package workspace
