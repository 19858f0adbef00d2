// Package scale tests that the daemon's memory and descriptors follow what is
// in use, under many files, sessions and processes.
//
// By default the loads are small, and the limits are the same. The full size is
// a million files, 100,000 processes and 10,000 named sessions, and needs 10 GiB
// for each user:
//
//	GUARDFS_TEST_LONG=1 go test ./tests/scale -v -count=1 -parallel 1 -timeout 1h
package scale
