// Package replay lets file watchers on the mount hear of changes made without it.
//
// FUSE gives a daemon no way to raise an inotify event, but the kernel raises one for
// each call on the mount that succeeds. So a process of the daemon's, the replayer,
// repeats each change as a call, and the mount acknowledges that call without doing it.
//
//	queue.go    sums up the changes to each name, within a bound
//	replay.go   turns a change into calls, one at a time
//	call.go     says what the mount answers during a call
//	process.go  is the replayer
//
// The daemon never calls into its own mount, where a kill would leave it waiting for
// itself. The replayer holds no FUSE descriptor, so its call fails when the daemon dies.
//
// The queue's lock is the only one, and no other is taken under it.
package replay
