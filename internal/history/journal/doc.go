// Package journal stores the history's records and contents. It knows nothing
// of undo, and never writes to a workspace.
//
// A workspace's store is a directory that only its owner can enter:
//
//	format          the format's number
//	journal/ID      records, one segment for each writer; small contents are inline
//	held/ID         moved, linked and larger contents that have not been hashed yet
//	objects/SUM     the same, once for equal content
//	index/ID        which keys are in each part of a segment; only a cache
//	checkpoints/ID  how long a segment has been, by which its loss is noticed
//
// A record that keeps something is written before the change that destroys it.
// Nothing is changed in place, and no writer appends to another's segment, so a
// kill leaves at worst a torn last record, which readers pass over.
//
// Writing is store.go, keep.go and edit.go, with compactor.go in the background.
// A pruning is planned in plan.go and carried out in prune.go.
// Reading is reader.go and extract.go, by way of index.go, so that a
// small question does not read a long journal.
//
// Lock order:
//
//	the flock on journal   one undo at a time
//	Store.compacting       one pass of hashing and pruning at a time
//	the flock on objects   shared to read content, exclusive to move or drop it
//	Store.checkpointing    checkpoints, and the end of a segment
//	Store.mu               the writer's segment
package journal
