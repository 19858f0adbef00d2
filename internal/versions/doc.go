// Package versions knows which version each regular file holds, and who made it.
//
// Locking a file compares the real file's stamp with the one that it knew. A
// difference is a new version, made outside, unless the hash shows the same bytes
// (file.go, hash.go). A file that is being written through the mount is partial,
// and no version, until its last writer closes it (partial.go).
//
// Lock order:
//
//	the tree's names, then a directory (see package tree)
//	File.mu    a file's content and version; a second only in a rename, or in AwaitWrite
//	Table.mu   the table of files
//	the tree's tables
package versions
