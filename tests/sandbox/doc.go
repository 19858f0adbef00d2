// Package sandbox tests `guardfs run` from outside, with two tables.
//
// Each way out is tried on the test's own decoys: without guardfs, where it must
// succeed, and then under each back end. Where a back end lets one through,
// `guardfs doctor` must report that gap. Each ordinary job must pass with the
// default policy and no refusal. The Landlock column needs root to start the
// tests. This prints the result of each way out:
//
//	go test ./tests/sandbox -run WaysOut -v
package sandbox
