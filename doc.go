// Package guardfs holds the default policy. It is a package of its own because
// a file can be embedded only from its own directory or one above it.
package guardfs

import _ "embed" // for go:embed

// DefaultPolicy is the text of policy.toml.
//
//go:embed policy.toml
var DefaultPolicy string
