// Package fileservice is the workspace for callers that name paths on the socket:
// it reads, writes and edits files, and describes them. It adds no rule. Its
// requests meet the mount's checks, and its writes go through Workspace.Apply.
package fileservice
