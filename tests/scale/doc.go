// Package scale tests that the daemon's memory and descriptors follow what is
// in use, under many files, sessions and processes.
//
// By default the loads are small, and the tests check counts and descriptors.
// The full size is a million files and 100,000 processes. It also checks
// resident memory, prints the figures, and needs 10 GiB for each user:
//
//	GUARDFS_TEST_LONG=1 go test ./tests/scale -v -count=1 -parallel 1 -timeout 1h
package scale
