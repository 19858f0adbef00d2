// Package filestate says what a path holds, and hashes and copies it. It
// follows no symlink, and a hole in a file costs it nothing.
package filestate
