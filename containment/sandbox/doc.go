// Package sandbox confines the process tree that `guardfs run` starts.
package sandbox
