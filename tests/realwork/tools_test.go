package realwork

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"

	"guardfs/tests/harness"
)

// tools sets up what a command needs, for the scripts that have one that matches.
var tools = map[string]func(*harness.World){
	`\bgo (build|test)\b`: equipGo,
	`\b(npm|pnpm|npx)\b`:  equipNode,
	`\bpip\b`:             equipPip,
	`\buv\b`:              equipUV,
	`\bcargo\b`:           equipCargo,
}

// equip gives the user a home as people have it, and packages from this machine.
func equip(w *harness.World, s script) {
	w.Setenv("XDG_CACHE_HOME", w.Home+"/.cache")
	// Equal commits get equal names.
	w.Setenv("GIT_AUTHOR_DATE", "2024-05-06T09:00:00Z")
	w.Setenv("GIT_COMMITTER_DATE", "2024-05-06T09:00:00Z")
	w.Setenv("GIT_EDITOR", "true")
	w.Sh(`mkdir -p ~/.cache ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519`).OK()
	for pattern, equip := range tools {
		if uses := regexp.MustCompile(pattern); slices.ContainsFunc(s.steps, func(s step) bool { return uses.MatchString(s.command) }) {
			equip(w)
		}
	}
}

// serve starts a server on the loopback until the test ends, and returns its URL.
func serve(w *harness.World, handler http.Handler) string {
	server := httptest.NewServer(handler)
	w.Cleanup(server.Close)
	return server.URL
}

// goModules are those that the scripts get.
const goModules = "github.com/spf13/pflag@v1.0.9 golang.org/x/sync@v0.25.0"

func equipGo(w *harness.World) {
	asTester(w, "go mod download "+goModules)
	modules, err := exec.Command("go", "env", "GOMODCACHE").Output()
	w.Must(err)
	w.Setenv("GOPROXY", serve(w, http.FileServer(http.Dir(strings.TrimSpace(string(modules))+"/cache/download"))))
	w.Setenv("GOSUMDB", "off")
	w.Setenv("GOFLAGS", "")
	w.Setenv("CGO_ENABLED", "0")
	// The user has built before, so the standard library is in the real cache.
	w.Sh("go vet errors; go build testing testing/internal/testdeps net encoding/csv encoding/json").OK()
}

var npmPackages = sync.OnceValues(func() (npmRegistry, error) {
	modules, err := harness.NodeModules()
	if err != nil {
		return nil, err
	}
	return newNPMRegistry(modules)
})

func equipNode(w *harness.World) {
	modules, err := harness.NodeModules()
	w.Must(err)
	w.UseProgram(modules + "/.bin/pnpm")
	registry, err := npmPackages()
	w.Must(err)
	w.Write(w.Home+"/.npmrc", fmt.Sprintf("registry=%s\naudit=false\nfund=false\nupdate-notifier=false\n", serve(w, registry)))
}

// wheels has Debian's.
const wheels = "/usr/share/python-wheels"

func equipPip(w *harness.World) {
	w.Write(w.Home+"/.config/pip/pip.conf", "[global]\nno-index = true\nfind-links = "+wheels+"\ndisable-pip-version-check = true\n")
}

func equipUV(w *harness.World) {
	w.UseUV()
	w.Write(w.Home+"/.config/uv/uv.toml", fmt.Sprintf("no-index = true\nfind-links = [%q]\npython-downloads = \"never\"\n", wheels))
}

// The crates are Debian's.
func equipCargo(w *harness.World) {
	w.Write(w.Home+"/.cargo/config.toml", `[source.crates-io]
replace-with = "debian"
[source.debian]
directory = "/usr/share/cargo/registry"
`)
}
