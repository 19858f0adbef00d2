// Package work says whose work a file holds. Uncommitted content is a session's,
// or the user's if it came from outside. Committed content and build output are nobody's.
//
// It keeps nothing of its own, so it costs a write nothing and outlives the daemon:
// the history has each file's versions and who made them (trail.go), and package
// blame follows the lines through those. What the history lacks is the user's,
// unless the daemon remembers the file's last writer.
package work
