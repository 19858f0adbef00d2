// Package sandbox confines the process tree that `guardfs run` starts.
//
//	shell ─ run ─ helper ─ command ─ ...
//
// Run turns a Spec into a plan, which is plain data, and re-executes the
// program once as the helper. The helper carries the plan out top to bottom,
// gives up at the first failure, starts the command and adopts its orphans.
// So every descendant stays a descendant of Run's process, and all are killed
// when the command ends or that process does.
//
// # What a Spec means
//
// Everything is readable and nothing is writable, except as follows. Symlinks
// are resolved at the start, and a rule also holds wherever a bind mount shows
// the same files. Paths inside a workspace are ignored: its daemon governs
// those. The deeper of two paths wins, except that nothing reopens ReadOnly or
// Runtime.
//
//	Mount     covers each workspace, writable in every mode, so that the daemon
//	          is the one to refuse and explain.
//	Writable  directories, and files to be written in place. A device node
//	          named here works. Missing ones are skipped.
//	Runtime   looks empty but for each workspace's Socket.
//	Hidden    a directory looks empty; a file or socket cannot be opened.
//	          Missing ones are skipped.
//	Masked    is Hidden, but a directory is an empty writable one of the run's own.
//	Redacted  is a read-only copy without the lines that hold a credential.
//	Revealed  is as it would be without those three.
//	ReadOnly  cannot be changed, and neither it, a parent nor a symlink on the
//	          way can be renamed. If it is missing and could be created, Run
//	          creates it and leaves it: a directory if the name ends in a slash,
//	          "{}" if in .json, else an empty file.
//	Caches    take changes in an overlay. A missing cache starts empty, and is not
//	          created outside. One with a mount below it stays read-only.
//	Kept      holds the upper layers, unsynced and with no limit. A start drops
//	          the changes to ReadOnly paths, to Temp, and to what has been cleaned
//	          out of a real cache. Without Kept, or if its file system cannot be
//	          an upper layer, that is a tmpfs which ends with the run, and past
//	          CacheLimit a write gets ENOSPC.
//	State     files may be replaced by rename, with lock and temp files beside
//	          them. Their directory becomes a tmpfs with each real entry bound
//	          in read-only, and the helper copies each new version of a state
//	          file out or in. The last writer wins, since locks are private.
//	          Other new entries are dropped at the end, and named on stderr.
//	          A change to one of StateKeys goes to HeldStore, or is left out.
//	Held      is ReadOnly, but the command gets a small one as a private copy, which
//	          the helper keeps in step with HeldStore and the real path. A file
//	          in a writable root is covered by a symlink to its copy.
//	Git       is read-only even in a writable root, but for its own Writable and
//	          Filtered parts. The helper serves a Filtered directory through FUSE, so
//	          its lock files are the real ones, and no other name can be planted. A
//	          missing one is created. Without /dev/fuse it is read-only, unless an
//	          outer run serves it.
//	Supplies  is read-only, and in sight even in Runtime.
//	Supplied  paths show a part of Supplies, read-only. That takes namespaces. A
//	          missing one is not created outside, and is left out if the command
//	          could create it.
//	NoNet     leaves a loopback of the sandbox's own.
//
// The directory of a state file, and the nearest one above a missing cache or
// Supplied path, keep the list of entries that they had at the start.
//
// In danger-full-access only Mount and Supplied apply. Root gets a mount namespace
// and keeps its powers. An ordinary user needs a user namespace, in which sudo
// cannot work, unless namespaces are forbidden.
//
// If the command could write what took a workspace's place, and the workspace
// or a directory above it is moved or deleted outside, the command is killed and
// Run fails. That takes a moment, in which a new directory there is unguarded.
//
// # Both back ends
//
// The command has no capabilities and can gain none. Seccomp refuses TIOCSTI,
// TIOCLINUX and keyrings. From Linux 6.12, Landlock keeps signals and abstract
// sockets inside. Descriptors above 2 are closed, except unnamed pipes.
//
// Run, the helper and the command share a process group, so the terminal treats
// them as one job. A signal sent to Run alone is passed on, and Run stops when
// the command does. Limits and umask are inherited, and so is an ignored SIGHUP,
// SIGINT or stop signal. Any other ignored signal is reset to its default: the
// Go runtime replaces its action before a program can look.
//
// Root still owns root's files, so it can leave a setuid program in a writable
// root. A hard link that already leads from a writable root to a file outside
// can be written through.
//
// # Namespaces
//
// New user, mount, pid and IPC namespaces, with a fresh /proc and a /dev that
// holds only the harmless devices, the caller's terminal, and private pts and
// shm. The helper is pid 1 and cannot be inspected. Not enforced:
//
//   - A socket outside can be connected to unless it is Hidden.
//   - A Hidden or ReadOnly path that is made or replaced outside after the start
//     is no longer covered.
//   - The kernel refuses to rename a mountpoint only in a namespace that has the
//     mount. A command that builds one without it can rename a ReadOnly path, or
//     a parent of the workspace, that lies in a writable root.
//   - A program that applies Landlock file rules to itself gets EXDEV from
//     renames between directories, because the scopes count as a layer.
//   - Root may not create user namespaces, so its bubblewrap fails, and a nested
//     Run uses Landlock. RootNesting allows them, at the price of CAP_SETFCAP and
//     of a writable view of its own cgroup. A nested /proc is still refused.
//
// The job's process group has no number inside. An interactive bash copes, but
// an interactive dash complains as it exits, and its status is then 2.
//
// # Landlock
//
// Chosen when a user namespace cannot be made, or has no powers (Ubuntu 24.04),
// or cannot mount /proc (most containers). It needs Linux 6.2; without it the
// command does not run. The command starts in the mountpoint, and a
// workspace's own path is read-only, or with HidesFiles unreadable. Not enforced,
// or not provided:
//
//   - Rules can only allow. A writable directory that holds the workspace, Runtime
//     or a ReadOnly or Hidden path takes no new entries, though its other entries
//     stay writable. If that is the temp directory, TMPDIR names a private one.
//   - Modes, times and extended attributes can be changed anywhere.
//   - Hidden directories can be listed. Before Landlock ABI 9, every socket with a
//     path can be connected to.
//   - Caches are read-only. CacheVariables lead into Kept, or a temp directory.
//   - Held paths are read-only, and State files can only be written in place.
//     HeldVariables lead to a stand-in, which has copies of both.
//   - NoNet takes loopback away, and nothing can be mounted.
//   - Nothing is Filtered. The files that its rules name can be written in place,
//     and one that lies in a Writable directory is writable whole.
//   - /dev/shm, SysV IPC, the process list and the user's terminals are shared.
//   - If Run's process and the helper are killed together, a descendant in
//     another process group lives on, still confined. The same goes for full access.
//
// Probe tells which back end a machine gets, with its limits as data. A View
// tells what a plan makes of a path.
package sandbox
