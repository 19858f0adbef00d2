// Package seen keeps the bytes that sessions have lately observed, and tells by
// them whether new content would undo someone else's work (judge.go). They also
// let `guardfs diff` show what has changed since a read.
//
// Its locks are taken under a file's, and no other is taken under them.
package seen
