// Bench times guardfs beside the bare disk and other FUSE mirrors, and prints
// Markdown tables. scripts/bench builds and starts it; -help lists its flags.
//
// A suite is a list of scenarios. A scenario is a backing directory and a few
// steps, which run in order on one fresh mount. Each round visits every
// scenario once for each target, in an order that changes with the round.
//
// Every target is treated alike:
//
//   - It runs as the same user, over the same backing files, which are in the
//     page cache.
//   - A step is timed by this program's "time" helper from inside the session,
//     so starting the session is not counted. The start suite measures that.
//   - The first step begins as soon as the mount answers: a daemon gets no time
//     to warm up. Its CPU is counted from its start, and each step is charged
//     until the daemon is quiet again.
//   - Between steps, dirty data is synced and the machine is left to settle.
//   - A step's output, and what it left in the backing directory, must equal
//     the bare disk's, and guardfs must have refused nothing. Otherwise the
//     step has no figure and the exit status is 1.
//   - Each visit writes to a part of the disk of its own; see newSlot.
//
// The commands suite has no peers. It times each row of operations.go on a small
// and on a very large workspace, to show what grows with the workspace or its
// history and not with the job.
package main
