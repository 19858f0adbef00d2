// Package gate decides whether a session may change a file. It does no I/O:
// the caller says which Version a path holds now, asks for a Verdict, makes
// the change and reports it, all under its own lock for that file.
//
//	Operation   Never observed           Current   Changed since
//	MayWrite    FS_NOT_OBSERVED          allowed   FS_STALE_VERSION
//	MayRemove   allowed, unless (a, b)   allowed   allowed, unless (a, b)
//	MayCreate   allowed                            FS_STALE_VERSION, once
//
//	(a) the content is someone else's change, made after the session began
//	(b) a write was refused to the session, which has not observed it since
//
// verdict.go is that table, observe.go says who learns what from a read, and
// change.go how a change carries observations forward. provisional.go holds
// an agent's last-moment read to less. The gate treats every
// path as guarded. Its caller looks up a path's Class only after a refusal,
// which keeps git out of the way of allowed work.
//
// Each Session has one lock, which guards its records and its readers. No
// other lock is taken under it.
package gate
