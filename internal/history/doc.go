// Package history carries out the commands on a workspace's history: log, diff,
// undo and restore. It reads the journal, has package undo plan, and hands the
// changes to Workspace.Apply.
//
// It also makes a batch of changes safe against a kill (batch.go).
package history
