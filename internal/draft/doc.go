// Package draft is a backing store whose changes stay in memory: the kernel's
// overlayfs, with the real directory below and a tmpfs above. No path leads to
// it. A workspace opens its Root as it would the real directory's, and
// tells its Backing of each change beforehand (backing.go, copyup.go).
//
// The real directory goes on changing, and the draft shows that wherever it has
// no change of its own. So each path has a base: what the draft showed there just
// before its first change (base.go). Changes compares the base, the draft and
// the real directory (changes.go), which gives both the patch and the conflicts.
//
// Overlayfs does not promise what it shows while its lower directory changes.
// Refresh keeps that current (follow.go), but nothing rests on it: an old view
// gives an old base, and so a conflict.
//
// The overlay hides which btrfs subvolume a file is in, so the draft says (identity.go).
//
// Draft.mu is taken last, under any lock of a workspace.
package draft
