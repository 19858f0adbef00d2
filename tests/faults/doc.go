// Package faults breaks the daemon, the disk and the clients under a mount.
//
// After each fault, every acknowledged write must be in the real directory, no
// process may hang, nothing may reach an unguarded directory, and the next run
// must work unaided.
//
// The daemon is killed 18 times, or 204 times with GUARDFS_TEST_LONG=1. The
// moments come from GUARDFS_TEST_SEED.
package faults
