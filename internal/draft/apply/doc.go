// Package apply takes a draft's changes to the real directory: it judges them,
// and hands them to Workspace.Apply as one step. It also shows them as a patch.
package apply
