// Package gate decides whether a session may change a file. It does no I/O:
// the caller says which Version a path holds now, asks for a Verdict, makes
// the change and reports it, all under its own lock for that file.
//
//	Operation   Never observed           Current          Changed since
//	MayWrite    FS_NOT_OBSERVED, but (c) allowed          FS_STALE_VERSION, but (c)
//	MayRemove   allowed, unless (a, b)   unless (a)       allowed, unless (a, b)
//	MayCreate   allowed                                   FS_STALE_VERSION, once
//
//	(a) it holds work that must be spared, and the actor has not both seen and named it
//	(b) a write was refused to the session, which has not observed it since
//	(c) a build tool may replace what is nobody's work, unless it read an older version itself
//
// Git may do anything, but where it discards a file's changes (a) holds.
//
// verdict.go is that table, and work.go says whose work each act must spare.
// observe.go says who learns what from a read, and change.go how a change carries
// observations forward. provisional.go holds an agent's last-moment read to less.
// The gate treats every path as guarded, and every file as anyone's work until it
// is told otherwise. Its caller looks up a path's Class and its owners only after a
// refusal, which keeps git's files out of the way of allowed work.
//
// Each Session has one lock, which guards its records and its readers. No
// other lock is taken under it.
package gate
