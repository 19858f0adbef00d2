// Package draft is a backing store that keeps a workspace's changes apart: the kernel's
// overlayfs, in three layers.
//
//	upper   what the draft has changed
//	base    the sources and repositories, as they were when it began or was last updated
//	real    the real directory, for what git ignores and scratch
//
// No path leads to the overlay. A workspace opens its Root as it would the real directory's,
// and tells its Backing of each change beforehand (backing.go, copyup.go).
//
// A source that the real directory gains later would show through, so it gets a whiteout
// in the base as soon as it is met (still.go). What does show through has its base noted
// at its first change (base.go). A flow compares the base with both sides, to find what
// an apply or an update is to do (changes.go, update.go).
//
// Overlayfs does not promise what it shows while a lower layer changes. So the base changes
// only at paths that the upper layer covers, and Refresh drops what the overlay has looked up.
//
// The overlay hides which btrfs subvolume a file is in, so the draft says (identity.go).
//
// Draft.mu is taken last, under any lock of a workspace.
package draft
