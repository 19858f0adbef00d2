// Package mirror tests, on real mounts and with real programs, the cases in
// which FUSE mirrors are known to part from the disk: changes made outside,
// open files that lose their name, SQLite, locks, links, file watchers, special
// files, and unusual paths.
//
// Tests poll for what may lag. The lag itself is measured by
//
//	go test ./tests/mirror -run '^$' -bench Follow
package mirror
