// Package gitrepo answers from git's own files: is a path tracked or ignored,
// what is committed and staged there, what has changed, and where is HEAD.
//
// It runs inside the daemon. So it never runs git, whose configuration can name
// programs, and never goes through a guardfs mount, which would deadlock:
// disk.go is its only door to the file system.
//
// The data is not trusted. Anything corrupt, forged or over a limit reads as
// not tracked, not ignored and not committed, in bounded time and memory.
// The index and pack readers are written here because go-git's read no split
// index, fix the hash at build time, and load a whole pack index to find one
// object.
//
// A cached file is compared with the file's stamp on every use. Objects are
// cached by their verified hash, so they cannot go stale. Between calls the
// package holds one descriptor, on the mount table.
package gitrepo
