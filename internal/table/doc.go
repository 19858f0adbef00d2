// Package table has two containers for the daemon's large, shrinking tables.
// Neither locks: its owner does.
package table
