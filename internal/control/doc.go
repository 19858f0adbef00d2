// Package control is the daemon's socket, HTTP and JSON, and its client.
//
// The daemon lives outside every sandbox, so the socket is the obvious way out
// of one. The server knows a caller only by its peer credentials, and hands
// each request to the workspace under that identity.
//
// A run is a connection. POST /v1/runs upgrades it to lines of JSON in both
// directions, and the run ends when it closes, however its process ends.
package control
