// Package release tests guardfs as it reaches a user: built by scripts/release
// and installed with dpkg, or built in a clone.
//
// The source is the checkout as it is now, committed to a scratch repository,
// so the checkout's own history and tags play no part. dpkg installs below a
// scratch root, and the machine is left as it was.
package release
