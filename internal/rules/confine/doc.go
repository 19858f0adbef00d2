// Package confine turns a policy into the sandbox's Spec, and the sandbox's
// verdict on a path back into the policy's words.
//
// The policy names paths by variables that may be unset and files that may be
// missing. This package settles what they mean here and now, and adds what
// follows from the workspace: its git directory, if that lies outside it, and
// the protected paths at the top of each extra writable root. It also decides which
// of those roots are second workspaces, and what their daemons enforce (second.go).
package confine
