// Package cachestore keeps what runs add to their caches, for later runs.
//
// The store is one directory of sets, for all of a user's workspaces:
//
//	RANDOM/record  whose set it is, how large, and when it was used; also its lock
//	RANDOM/data    what the sandbox puts there
//
// A run takes the free set of its Owner that was used last, or a new one, and
// holds its flock until it ends. So no two runs share a set at one time, and a
// kill frees it. Nothing ever waits for a lock. A set without a valid record is
// half made or half removed, and the next Trim removes it.
//
// Nothing is synced. A set last used before the machine started is taken only if
// its files still have the total length that was recorded.
//
// A hostile command may have made all that is in data, so no symlink is followed
// there.
package cachestore
