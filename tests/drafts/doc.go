// Package drafts tests `guardfs run --draft` and `guardfs draft`, on real mounts.
//
// random_test.go makes the same seeded changes in a draft and on a bare copy.
//
// rebase_test.go makes the same seeded edits and commits in drafts and in git
// worktrees, and lands them in turn. Where git rebase is clean, apply must give
// the same commits, index and files. Where it conflicts, apply must land nothing.
// GUARDFS_TEST_SEED is the first round's seed, and GUARDFS_TEST_ROUNDS the number
// of rounds. Two rounds in three use the recent git of the package tests/git.
//
// GUARDFS_TEST_LONG=1 runs many more rounds of both.
package drafts
