package main

import (
	"fmt"
	"runtime/debug"
)

// version is the one place that names the release. The package, the manual
// page and the MCP server take it from here.
const version = "0.1.0"

// scripts/release sets these through the linker. Go's own stamp would make the
// bytes depend on which tags a clone happens to have.
var commit, modified string

// fullVersion adds the commit that was built, where it is known.
func fullVersion() string {
	stamp := map[string]string{"vcs.revision": commit, "vcs.modified": modified}
	// A tree with no repository stays "(devel)", yet Go stamps it with the
	// commit of any repository that lies around it.
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "(devel)" {
		for _, setting := range build.Settings {
			stamp[setting.Key] = setting.Value
		}
	}
	switch revision := stamp["vcs.revision"]; {
	case revision == "":
		return version
	case stamp["vcs.modified"] == "true":
		return fmt.Sprintf("%s (commit %.12s, modified)", version, revision)
	default:
		return fmt.Sprintf("%s (commit %.12s)", version, revision)
	}
}
