// Package recorder turns changes into the journal's records: it says which paths
// are kept and how, and keeps what is about to be destroyed (names.go, edits.go).
//
// Programs outside the mount tell nobody before they overwrite a file. So it also
// keeps what sessions leave in guarded files (snapshots.go), and watches a replaced
// file for a write that was already on its way (late.go).
//
// Its callers hold the locks of the files that they name. Its own locks come after those.
package recorder
