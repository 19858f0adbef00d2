package release

import (
	"fmt"
	"testing"

	"guardfs/tests/harness"
)

func TestCloneRunsTheDemonstration(t *testing.T) {
	asUser(t, func(w *harness.World, r release, root string) {
		clone(w, r, "guardfs", "")
		demonstrates(w, "guardfs/scripts/demo", w.Workspace+"/guardfs/bin/guardfs")

		// Installed, it needs nothing of the clone.
		w.Sh("cd guardfs; GOBIN=" + root + "/usr/bin go install ./cmd/guardfs").OK()
		w.Sh("cp guardfs/packaging/demo .; rm -rf guardfs").OK()
		demonstrates(w, "./demo", root+"/usr/bin/guardfs")
	})
}

func TestVersionOfABuildFromSource(t *testing.T) {
	asUser(t, func(w *harness.World, r release, _ string) {
		clone(w, r, "guardfs", "")
		for _, step := range []struct{ change, suffix string }{
			{":", " (commit " + r.commit + ")"},
			{"git tag v0.0.7", " (commit " + r.commit + ")"},
			{"echo >>README.md", " (commit " + r.commit + ", modified)"},
			{"rm -rf .git", ""},
			// The commit of a repository around the tree is not its own.
			{"git init -q ..; git commit -q --allow-empty -m other", ""},
		} {
			w.Sh("cd guardfs; " + step.change + "; go build -ldflags '-s -w' -o bin/ ./cmd/guardfs; bin/guardfs --version").
				Prints(fmt.Sprintf("guardfs version %s%s\n", r.version, step.suffix))
		}
	})
}

// The second build has another user, path, umask, time zone and Go settings,
// and is of a shallow, detached and tagged clone.
func TestReleaseIsReproducible(t *testing.T) {
	asUser(t, func(w *harness.World, r release, _ string) {
		w.Sh("chmod g+s . $TMPDIR").OK()
		clone(w, r, "other place", "--depth 1")
		w.Sh("cd 'other place'; git checkout -q --detach; git tag v" + r.version + "; chmod -R go= .").OK()
		w.Sh(`umask 077; cd /; TZ=XXX-14 CGO_ENABLED=1 GOAMD64=v2 GOFLAGS=-tags=manual "$WORKSPACE/other place/scripts/release"`).
			Prints(w.Read(r.repo + "/dist/SHA256SUMS"))
		w.Sh("cd 'other place'; git status --porcelain").Prints("")
	})
}
