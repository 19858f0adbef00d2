// Package hooks tests the hooks' protocol as any harness would use it: a small
// agent in Python reports its tool calls on the socket, on a real mount.
package hooks
