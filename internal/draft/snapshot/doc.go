// Package snapshot copies a workspace's sources and repositories, as the base of a draft.
//
// A copy keeps its file's time, so that builds stay warm. Each repository becomes one
// that stands alone, whatever it shared with other worktrees. Its objects never change,
// so they are hard links, and no `git gc` in the real directory can take them away.
package snapshot
