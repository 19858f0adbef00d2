// Package containment tests, from outside, where a command can write: under
// `guardfs run` and on plain mounts. Every escape aims at a decoy of the
// test's own, and is first shown to work without guardfs.
package containment
