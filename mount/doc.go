// Package mount serves a workspace through the kernel's FUSE interface.
//
// A handler (names.go, attrs.go, files.go, locks.go) asks who is calling, hands
// the request to the workspace, and replies. It decides nothing itself.
//
// A round trip to the daemon costs far more than any handler, so the mount is
// built to have few of them:
//
//   - Names, absent names, attributes, listings, symlinks and pages stay in the
//     kernel for an hour. The workspace drops what changes outside, through
//     cache.go and notifier.go. Where changes cannot be watched, they stay for 50 ms.
//   - Directories are never opened, and a listing brings its attributes along.
//   - A close is reported only for a handle that may hold fcntl locks.
//   - Unless the mount is shared between users, the real file system checks
//     permissions. The kernel's own check would fetch a directory's attributes
//     again after each change in it.
//
// Where runs see different things at a name (see package view), nothing of it is cached.
//
// Every open reaches the daemon, because an open is an observation. Every write
// reaches the real file before it is acknowledged.
//
// The one exception is the replayer, whose calls are acknowledged and not done
// (replay.go), so that file watchers hear of changes made outside.
//
// The only locks here guard the table of handles and the notifier's state, and no
// other is taken under them.
package mount
