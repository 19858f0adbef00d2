// Package protect says which workspace paths a session must leave alone because
// something outside the sandbox will run them, and which it may not open.
//
// A path is protected by a pattern, by being what a protected symlink or git's
// configuration leads to, or by its place in a git directory. A git directory
// is known as git knows it, by what it holds, so renaming one changes nothing.
// Its hooks are sealed. Its configuration, and the files that point to it, are
// judged by their content, which lets git itself work.
//
// Where a path itself is sealed, the refusal is a Holdable: a run's change then goes to
// package view, and waits there for the user.
//
// Names are compared without case, as some file systems compare them. Rules
// say how one path is protected, and a Checker applies them to an operation. It
// only decides: the workspace asks it before each change.
//
// HiddenNames.mu is the only lock, and no other is taken under it.
package protect
