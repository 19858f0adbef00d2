package draft

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/tree"
	"guardfs/internal/session"
	"guardfs/internal/versions"
)

// Backing is the store below a workspace: the real directory, or a draft of it.
// The workspace tells it of each change that has passed the checks, before making it.
type Backing interface {
	// DraftName is "" for the real directory.
	DraftName() Name
	// Real returns the real directory.
	Real() *containment.Root
	// WritesThrough reports whether a write reaches the real file, and so all its hard links.
	WritesThrough() bool
	// Refresh makes it show the real directory as it is now.
	Refresh()

	// WillChange comes before each change of a path.
	WillChange(r Request, path string)
	// WillDiscardUnread follows WillChange if the gate would have refused the
	// change, had it applied.
	WillDiscardUnread(s versions.Locked)
	// WouldFreeze reports whether to open a file for writing would stop it from showing the real one.
	WouldFreeze(paths []string) bool
	// WillOpen comes before a node is opened for writing, with no file locked.
	WillOpen(r Request, n *tree.Node, paths []string) error
	// WillAlter comes before a file's attributes or its name change.
	WillAlter(r Request, s versions.Locked, n *tree.Node) error
	// WillLink comes before a regular file gets another name.
	WillLink(r Request, s versions.Locked, n *tree.Node) error
	// Touched follows a change that left a file's content as it was.
	Touched(s versions.Locked)
	// FirstSeen may correct the version of a file that was not known.
	FirstSeen(s versions.Locked)

	// MayGitTouch reports whether git may set the times of a node.
	MayGitTouch(n *tree.Node) bool
	// MakeMovable follows a rename that failed with EXDEV. If it succeeds, the
	// rename is tried again. The paths are held exclusively.
	MakeMovable(r Request, e *tree.Entry) error
	// EmptyCopy is the result of a copy_file_range(2) that copied nothing, though
	// its source has more.
	EmptyCopy() error
	// Explain returns what an error means in this store, or "" if nothing special.
	Explain(err error) string
}

// Request is the operation that a Backing acts for.
type Request struct {
	*tree.Attempt
	Caller session.Caller
	Rules  Rules
}

// Rules are the workspace's answers for one caller.
type Rules interface {
	// Contain is the containment check, for other paths that a change turns out to reach.
	Contain(paths []string) error
	// IsScratch reports whether a file is not worth keeping.
	IsScratch(file string) bool
}

// Direct returns the Backing of the real directory, which needs no preparation.
func Direct(root *containment.Root) Backing { return direct{root} }

type direct struct{ root *containment.Root }

func (direct) DraftName() Name                                      { return "" }
func (d direct) Real() *containment.Root                            { return d.root }
func (direct) WritesThrough() bool                                  { return true }
func (direct) Refresh()                                             {}
func (direct) WillChange(Request, string)                           {}
func (direct) WillDiscardUnread(versions.Locked)                    {}
func (direct) WouldFreeze([]string) bool                            { return false }
func (direct) WillOpen(Request, *tree.Node, []string) error         { return nil }
func (direct) WillAlter(Request, versions.Locked, *tree.Node) error { return nil }
func (direct) WillLink(Request, versions.Locked, *tree.Node) error  { return nil }
func (direct) Touched(versions.Locked)                              {}
func (direct) FirstSeen(versions.Locked)                            {}
func (direct) MayGitTouch(*tree.Node) bool                          { return true }
func (direct) MakeMovable(Request, *tree.Entry) error               { return unix.EXDEV }
func (direct) EmptyCopy() error                                     { return nil }
func (direct) Explain(error) string                                 { return "" }
