// Package cachestore keeps what runs add to their caches, for later runs.
//
// The store is one directory of sets, for all of a user's workspaces:
//
//	OWNER-RANDOM/record  whose set it is, how large, and when it was used; also its lock
//	OWNER-RANDOM/closed  written after all else, as a run ends
//	OWNER-RANDOM/data    what the sandbox puts there
//
// A run takes the free set of its Owner that was used last, or a new one, and
// holds its flock until it ends. So no two runs share a set at one time, and a
// kill frees it. Nothing ever waits for a lock. A set without a valid record is
// half made or half removed, and the next sweep removes it.
//
// Measuring a set takes a walk, so a record also has an estimate of its growth:
// what the disk lost while runs had it, or what they wrote anywhere if that is
// more. A run walks only if a limit may have been passed, or if it lasts long.
//
// Nothing is synced. The kernel writes files out in about the order of their
// changes, so after a restart a set is taken only if closed has its content.
//
// A hostile command may have made all that is in data, so no symlink is followed
// there.
package cachestore
