// Package signer signs the user's commits for a run that cannot read the key.
//
// Inside the run, git's signing program is guardfs itself (program.go). That sends the
// object through the daemon to the run's own process, which is outside the sandbox and holds
// a Signer. The key and the program come from files that no run can write (settings.go).
package signer
