// Package guard holds a session's git commands to the rules for a shared checkout.
//
// Refusing one file in the middle of a git command loses work that plain git keeps.
// So a command is judged whole, by its command line, before its first change
// (judge.go, heads.go). One that is refused may change nothing at all, and gives up
// at its first lock. One that is let go is not stopped again: what it takes away of
// others' work, and does not put back, is reported when it ends (aside.go).
//
// Where git's own files lie outside the mount, no lock is seen. A command is then
// judged as it looks for .git, and ended by a signal if it is refused.
//
// Meet is called with no lock held. Guard.mu and Guard.watching come after any other.
package guard
