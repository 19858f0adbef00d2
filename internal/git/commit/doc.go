// Package commit commits one session's work with the user's own git, so that hooks,
// filters and signing apply. It runs in the command's process, never in the daemon.
//
// As `git commit --only` does, it holds the real index's lock while git commits from
// a temporary index, which has HEAD and the session's changes. Then it brings the
// real index up to that commit. Several at once take turns.
package commit
