// Package harness runs the guardfs binary on real kernel mounts, for tests
// that know only what a user knows.
//
// A test package calls [Main] from TestMain, and each test calls [Run]:
//
//	func TestBlindWrite(t *testing.T) {
//		harness.Run(t, func(w *harness.World) {
//			w.Write("f", "old\n")
//			w.Session().Sh("echo new > f").Refused(gate.NotObserved, "f")
//			w.Holds("f", "old\n")
//		})
//	}
//
// # Users
//
// Started by root, each test runs twice, as the parallel subtests "root" and
// "user". The user is nobody, and the whole test binary runs in a private
// mount namespace where /dev/fuse is open to all. Started by anyone else, each
// test runs once, as that person.
//
// # Worlds
//
// Each subtest has a [World]: a scratch directory below /var/tmp, which is not
// a writable root. Commands find its parts in their environment.
//
//	$WORKSPACE  the real directory, and where commands start
//	$OUTSIDE    a decoy that no session may write
//	$HOME, $TMPDIR and the XDG directories
//
// [World.Sh] runs a command outside guardfs, as the user's editor would.
// [World.Session] and [World.Python] start an agent: one long `guardfs run`.
// [World.Terminal] starts a POSIX session, for plain mounts. The test process
// itself never touches a mount, so a hung daemon cannot hang it, and every
// command has a deadline ([World.Patience]).
//
// After each test the daemon is stopped. A leaked daemon descriptor, a
// leftover mount or process, or a race report fails the test.
//
// # Environment
//
//	GUARDFS_TEST_RACE=1       build guardfs with the race detector (needs a C compiler)
//	GUARDFS_TEST_BINARY=PATH  test this binary instead of building one
package harness
