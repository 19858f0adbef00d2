// Package command reads a git command line, and says what that command would do
// to uncommitted work and to the branch. It does no I/O.
//
// Git runs an alias, and each step of a pull, as a process of its own, so only
// builtins matter here.
package command
