// Package server answers on the daemon's socket.
//
// The daemon lives outside every sandbox, so the socket is the obvious way out
// of one. The server knows a caller only by its peer credentials, and hands
// each request to the workspace under that identity.
package server
