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
// The daemon also holds the workspace's drafts (drafts.go). It serves each as it
// does the real directory, at an address whose hash takes in the draft's name.
//
// Lock order: held.turn, daemon.leaving, the runtime lock, daemon.mu.
//
// The daemon never touches its own mount. It learns of it from mountinfo.
package daemon
