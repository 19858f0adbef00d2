// Package statepath names what guardfs keeps outside a workspace. It does no I/O.
//
// A workspace is known by a hash of its real path. The names differ in their
// hash and its length, and none may change: what users have stored would no
// longer be found.
package statepath
