// Package actors is a seeded random test of sessions, an outside editor, PUT,
// undo, restore and draft apply, all at work on the same few files.
//
// Each round has a directory and sessions of its own. The actors first take
// turns, and the tree is read after each step. Then they race. Each write has a
// token that no other write has, such as <a0017>. A round holds when:
//
//  1. Each acknowledged write is in the tree, or in a version that the log lists
//     and restore gives back. There are two exceptions: a save that the editor
//     itself overwrote or removed, and a write in place that the editor
//     overwrote while the session still had the file open.
//  2. Exit 0 means that the job was done. An undo without --force takes away
//     nobody else's work, and it succeeds if nobody else touched its paths. An
//     apply that fails changes nothing.
//  3. No .guardfs-* name stays in the workspace, nothing says "damaged" or
//     "cross-device", and the daemon lives.
//
// The seed also chooses the user and the disks: ext4, btrfs, or btrfs with
// subvolumes, with the history on the same disk or another. Only root can mount
// those, so for anyone else every round runs in the scratch directory.
//
//	go test ./tests/actors -v                                the quick form, and what it covered
//	GUARDFS_TEST_LONG=1 go test ./tests/actors -timeout 1h   2,000 rounds
//
// GUARDFS_TEST_SEED is the first round's seed, and GUARDFS_TEST_ROUNDS the
// number of rounds. A failure prints the round's steps, its log, and the command
// that replays it:
//
//	GUARDFS_TEST_SEED=17 GUARDFS_TEST_ROUNDS=1 go test ./tests/actors -count=1
//
// The turns replay exactly. A race has the same operations but its own timing,
// so raise -count to meet a failure in one again.
package actors
