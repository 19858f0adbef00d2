// Package session turns a thread id into a Caller: a process, the program it
// runs, its session and its rights.
//
// A process belongs to the run of its nearest ancestor that started one, and
// otherwise to its POSIX session. The table holds a pidfd and an open
// /proc/PID/comm for each process that it knows. One read of the second names
// the program and proves that the pid has not been reused; the first reports
// the exit, which releases the process's observations.
//
// It reads neither /proc/PID/cmdline nor /proc/PID/stat under a lock: both
// can wait for a process that is itself waiting for the mount.
//
// A named session outlives its runs. Only so many idle ones stay in memory: the
// rest wait in a resume.Store (named.go).
//
// Lock order: named.mu, then Table.mu, then gate.Session's lock.
package session
