// Package control holds what the two ends of the daemon's socket share, beyond
// the wire types of package api: the peer of a connection, the limits, and the
// requests that carry a policy. The socket speaks HTTP and JSON, and so do the
// pipes that stand in for it.
//
// A run is a connection. POST /v1/runs upgrades it to lines of JSON in both
// directions, and the run ends when it closes, however its process ends.
package control
