// Package table has containers that keep the daemon's large tables small.
// None locks: its owner does.
package table
