// Package containment decides where a session may write, and is the only door
// to the real directory.
//
// Rules is the containment check, shared by the mount and the socket. Root
// hands out descriptors beneath the workspace and never follows a symlink, so
// no path is checked first and used later. Package sandbox confines a whole
// process tree.
//
// Paths here are relative to the workspace, slash-separated and clean. The
// workspace itself is ".".
package containment
