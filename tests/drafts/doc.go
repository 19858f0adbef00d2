// Package drafts tests `guardfs run --draft` and `guardfs draft`, on real mounts.
//
// random_test.go makes the same seeded changes in a draft and on a bare copy.
// GUARDFS_TEST_LONG=1 runs many more rounds of it.
package drafts
