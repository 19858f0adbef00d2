package realwork

import (
	"fmt"
	"os/exec"
	"sync"
	"testing"
	"time"

	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// asTester runs a script as whoever started the tests, who can read the
// checkout and the module cache.
func asTester(w *harness.World, script string) {
	w.Helper()
	if out, err := exec.Command("timeout", "300", "bash", "-ec", script).CombinedOutput(); err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func handOver(w *harness.World, dir string) {
	w.Helper()
	asTester(w, fmt.Sprintf("chown -R %d:%d %s", w.UID, w.GID, harness.Quote(dir)))
}

func expectNoRefusal(w *harness.World) {
	w.Helper()
	if c := w.Status().Counters; c.Refusals != 0 || c.Writes == 0 {
		w.Errorf("want writes and no refusal: %+v\n%s", c, w.Guardfs("why").Stdout)
	}
}

func TestTheGoSourceTree(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Patience = 3 * time.Minute
		// The branch gives gofmt many files to rewrite.
		w.Sh(`cp -r --no-preserve=mode "$(go env GOROOT)/src/." .
			git init -q; git -c core.looseCompression=0 -c core.bigFileThreshold=1 -c pack.compression=0 add -A; git commit -qm import
			git switch -qc untidy; sed -i '0,/^package /s//package  /' net/http/*.go go/types/*.go; git commit -qam untidy`).OK()
		const search = "rg --count-matches 'func [A-Z]' | sort"
		found := w.Sh(search).OK().Stdout

		s := w.Session()
		s.Sh("git status --short").Prints("")
		s.Sh(search).Prints(found)
		s.Sh("gofmt -w net/http/*.go go/types/*.go; git diff --stat main").Prints("")
		s.Sh("cat fmt/doc.go > /dev/null; echo '// The end.' >> fmt/doc.go; git rm -qr archive; git commit -qam tidy").OK()
		s.Sh("git switch -q main; git status --short").Prints("")
		w.Stat("archive/tar/reader.go")
		s.Sh("git switch -qc again untidy~; git status --short").Prints("")
		s.Sh("git switch -q untidy; git status --short").Prints("")

		w.Lacks("archive")
		w.Sh("git status --short; tail -1 fmt/doc.go; git log --format=%s").Prints("// The end.\ntidy\nuntidy\nimport\n")
		expectNoRefusal(w)
	})
}

// cacheMu lets the users take turns with one build cache, so that the standard
// library is compiled once.
var cacheMu sync.Mutex

func TestBuildingThisProject(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Patience = 5 * time.Minute
		asTester(w, "cd ../..; ws="+harness.Quote(w.Workspace)+`
			tar -c --exclude=./.git --exclude=./bin . | tar -xC "$ws"; go mod vendor -o "$ws/vendor"`)
		handOver(w, w.Workspace)
		w.Commit()

		cacheMu.Lock()
		defer cacheMu.Unlock()
		cache := w.Mkdir(harness.Shared("go-build"))
		handOver(w, cache)
		w.Setenv("GOCACHE", cache)
		w.Setenv("GOFLAGS", "-buildvcs=false -trimpath")
		w.Setenv("CGO_ENABLED", "0")

		s := w.Session("--writable", cache)
		// The second build replaces the output of the first.
		s.Sh("go build -o bin/ ./cmd/guardfs; go build -o bin/ -ldflags=-s ./cmd/guardfs").OK()
		s.Sh("go test -count=1 -vet=off ./gate ./internal/rules/policy").OK()
		w.Sh("bin/guardfs policy").OK()
		w.Sh("git status --short").Prints("")
		expectNoRefusal(w)
	})
}
