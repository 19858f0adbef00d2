// Package apply merges between a draft and the real directory. An apply judges the draft's
// changes, hands the files to Workspace.Apply as one step, and then moves the branch. An
// update goes the other way. A diff shows what an apply would land.
//
// Files, commits and what is staged are merged apart, each three ways from the draft's base.
package apply
