// Package daemon starts, finds and ends the one daemon of a workspace.
//
// A daemon's socket, lock and private mountpoint are named by a hash of the
// workspace's real path, in a runtime directory that only its owner can enter.
//
// The lock is held for a change of hands alone: to start a daemon, to take one
// down, or to clear away what a killed one left. So whoever holds it knows
// that a socket that accepts belongs to a daemon that serves, and that a dead
// mount stays dead. Nobody polls: a latecomer sleeps on the lock.
//
// Lock order: daemon.leaving, the runtime lock, daemon.mu.
//
// The daemon never touches its own mount. It learns of it from mountinfo.
package daemon
