// Package tree remembers which files the kernel knows and under what names,
// and keeps that knowledge true while the real directory changes outside.
//
// A Node holds no descriptor. Each use opens its path beneath the root and
// checks that the same inode is still there; if not, the answer is ErrGone.
// So descriptors stay bounded, and a directory that is moved away or swapped
// for a symlink is never written through.
//
// It holds all that is known of the kernel's caches: attributes (attrs.go), pages
// (pages.go), what is yet to be invalidated (stale.go), and the calls that the
// kernel is repeating (retry.go). It also resolves paths (walker.go), tells files
// with equal inode numbers apart (identity.go) and finds hard links (links.go).
// For file watchers, it tells changes made outside from the mount's own (outside.go).
//
// Lock order:
//
//	Tree.catchup   one reader of the watcher's events at a time
//	Tree.names     shared while a path is in use, exclusive for a rename
//	directory.mu   shared to look a name up, exclusive to add or remove one
//	(the caller's lock for a file's content)
//	linkIndex      scanning, then mu
//	retries.mu     the threads that repeat a call
//	Tree.mu        the tables and every Node; never held across I/O on a path
//
// The kernel may block a notification until it has been answered some request,
// so none that can block is sent under any of them.
package tree
