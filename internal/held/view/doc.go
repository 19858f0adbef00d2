// Package view shows each run the workspace with its held changes laid over it.
//
// Runs with the same rights share a view. Its files lie in a held.Layer, and are served
// by a workspace of their own, so the gate applies to them as to any other. A change goes
// to the real workspace first. If that answers with a protect.Holdable, the path is copied
// into the layer, and the change is made there. Once it equals the real path again, it is let go.
//
// All runs share one mount, and so the kernel's caches. A held file is another node than
// the real one, so its attributes and pages are its own. Its name is never cached for
// anyone, nor is a listing of a directory above it. The kernel therefore asks on each use,
// and the answer depends on who is calling.
//
// Lock order:
//
//	view.mu     held for a whole change; nothing under it waits for the kernel
//	(the workspaces' locks)
//	Views.reviewing
//	Views.mu    the views, and copies of their records
package view
