// Package tools is the MCP server of `guardfs mcp`: a model's file tools.
//
// The server always runs inside a run. Every read and change is a request to
// the daemon's file service, so the gate, containment and history are the
// mount's. glob and grep look through the mount, and observe nothing.
//
// The one rule of this package is that the session observes a file only when
// the model is shown it, or shown the whole of a change to it.
//
// Results and errors are written for a model: bounded, exact, and ending with
// what to do next.
package tools
