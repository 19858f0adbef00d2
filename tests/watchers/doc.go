// Package watchers tests, on real mounts, that file watchers inside a run hear of
// changes made without the mount, and that telling them changes nothing.
//
// Tests wait for events. The delay itself is measured by
//
//	go test ./tests/watchers -run Delay -v
package watchers
