// Package events counts what happens in a workspace, passes it to listeners, and
// keeps the latest refusals. No lock is taken under Bus.mu.
package events
