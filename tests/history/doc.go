// Package history tests log, diff, undo and restore from outside, on real mounts.
package history
