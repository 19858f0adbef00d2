// Package classify says whether a path is gated. The first matching row decides:
//
//	inside .git                                       ignored
//	gate.exempt, SQLite, or a generated-file header   ignored
//	tracked by git                                    guarded
//	gate.scratch, or below a CACHEDIR.TAG             scratch
//	gate.always                                       guarded
//	ignored by git                                    ignored
//	everything else                                   guarded
//
// Each answer comes from the files as they are now. Reading a header opens and
// closes the file, which would drop this process's POSIX locks on it: the daemon
// must hold locks by open file description.
package classify
