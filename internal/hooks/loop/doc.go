// Package loop follows an agent whose hooks are live: its conversations, their
// open tool calls, and the processes that act for each. It does no I/O.
//
//	Agent      one process; what it opens observes nothing
//	Observer   the main conversation or a sub-agent, with observations of its own
//	Call       a tool call, from its hook before to its hook after
//	Command    a child of the agent, with its descendants
//	Process    what one of those processes is to the gate
//
// A read is only noted here. It becomes an observation when package hooks finds its
// text in the call's result.
//
// Lock order: a file's lock, then Agent.mu, then gate.Session's lock.
package loop
