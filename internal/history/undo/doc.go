// Package undo plans: records in, changes out. It writes nothing.
//
// A session's records are replayed on a model of the tree (trace.go), which gives
// where each thing was and how the session left it. survey.go compares that with
// the real files, and seek.go and renames.go find what someone else has moved.
// The plan then has three parts, each of which moves the model on, so that every
// path is right at its moment:
//
//	clear.go     remove what the session made
//	moves.go     move back what it moved
//	rebuild.go   put back contents, removed things and modes
//
// The changes are recorded as a session's are. So an undo can be undone, and an
// interrupted one is resumed by replaying its records after the session's.
package undo
