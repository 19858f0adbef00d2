// Package cli tests the commands and the control socket. Most tests are the
// scripts in testdata, whose files start in the workspace. To testscript's own
// commands they add:
//
//	guardfs ARGS...   run the binary as the test's user
//	sh SCRIPT         run a script with `bash -e`, outside guardfs
//	in NAME SCRIPT    run it in the long-lived session of that name
//	status N          the last of these exited with N
//	oneline PATTERN   it printed nothing but one matching line, on stderr
//	json FILTER       jq finds this true of what it printed
//	api PATH ARGS...  curl the control socket; the HTTP status goes to stderr
//
// The condition [root] holds when the test's user is root.
package cli
