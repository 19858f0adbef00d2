// Package locks takes the mount's file locks on the real files, so that they
// also exclude processes outside.
//
// A flock goes on the handle's own descriptor. Each owner of fcntl locks gets a
// descriptor of its own, with open-file-description locks on it. Nothing blocks
// in the kernel: a waiter tries again when a lock is released inside, and
// otherwise on a timer, so it can always be interrupted.
//
// SQLite's WAL index (NAME-shm) is shared by mapping it, and a mapping inside
// is not coherent with one outside. So while a process inside has locks on such
// a file, the daemon holds all of it against the outside, and the locks inside
// go on a stand-in. Whichever side comes second gets an error from SQLite.
//
// Table.mu guards everything here.
package locks
