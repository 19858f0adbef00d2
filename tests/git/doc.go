// Package git tests real git between sessions that share a checkout: whose work
// a file holds, which commands are refused, what is set aside, and
// `guardfs commit`.
//
// Each test runs with two gits: the system's as root, and a recent one as the
// ordinary user. Where a test has a table of cases, they take the two in turn.
//
// micromamba installs the recent git from conda-forge, and npm installs
// lint-staged, below /var/tmp/guardfs-agents-UID, where later runs find them.
// Without micromamba, set GUARDFS_TEST_GIT to a directory that holds git 2.45 or
// later and that every user can read.
//
// # The random test
//
// Three sessions and an editor edit files and run git commands, mostly in turn
// and sometimes at once. Each edit adds a line that no other edit has, its
// token. A round holds when:
//
//  1. Each token is in the tree, a commit or a stash, or is reported with a
//     restore command that works. Only its owner, or a session that released it,
//     may discard it.
//  2. No commit brings in a neighbour's token that the committer has not released.
//  3. A refused command changes nothing, no lock stays, and --abort works
//     wherever it does in plain git.
//
// GUARDFS_TEST_SEED is the first round's seed, and GUARDFS_TEST_ROUNDS the
// number of rounds. A failure prints the steps and the command that replays them.
//
//	go test ./tests/git
//	GUARDFS_TEST_LONG=1 go test ./tests/git -timeout 1h   every case, git and user, and 500 rounds
package git
