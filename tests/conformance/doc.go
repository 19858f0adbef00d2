// Package conformance holds a mount to the bare disk's behaviour. It runs the
// scripts in tests/fstest, go-fuse's posixtest, fio, stress-ng and dbench.
//
// The scripts and posixtest run on the bare directory too, so /var/tmp must be
// ext4. The cases with several users need root. differences_test.go lists what
// a mount does otherwise than ext4, with the reasons.
//
//	go test -v ./tests/conformance                      prints the assertion counts
//	GUARDFS_TEST_LONG=1 go test -timeout 30m ./tests/conformance   the long forms
package conformance
