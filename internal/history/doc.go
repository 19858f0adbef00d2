// Package history keeps what sessions replace, and gives it back.
//
// A workspace's store is a directory that only its owner can enter:
//
//	format       the format's number
//	journal/ID   records, one segment for each writer; small contents are inline
//	held/ID      linked and larger contents that have not been hashed yet
//	objects/SUM  the same, once for equal content
//	index/ID     which keys are in each part of a segment; only a cache
//
// A record that keeps something is written before the change that destroys it.
// Nothing is changed in place, and no writer appends to another's segment, so a
// kill leaves at worst a torn last record, which readers pass over.
//
// Writing is store.go and keep.go, with tidy.go and prune.go in the background.
// Reading is book.go and content.go, by way of index.go, so that a small question
// does not read a long journal. Undo replays a session's records on a model
// (trace.go), compares that with the real files (plan.go), and records its own
// steps as a session does (apply.go). So an undo can be undone, and an
// interrupted one is resumed by replaying its records after the session's.
//
// Lock order:
//
//	the flock on journal   one undo at a time
//	the flock on objects   shared to read content, exclusive to move or drop it
//	Store.mu               the writer's segment
package history
