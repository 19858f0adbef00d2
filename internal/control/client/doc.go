// Package client is the one client of the daemon's socket. It knows the wire
// types, and nothing of the workspace, the history or drafts behind them.
package client
