package release

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// release is a repository with one commit and no tag, and its dist/.
type release struct {
	repo, commit, version string
}

func (r release) deb(arch string) string {
	return fmt.Sprintf("%s/dist/guardfs_%s_%s.deb", r.repo, r.version, arch)
}

func (r release) binary(arch string) string {
	return fmt.Sprintf("%s/dist/guardfs_%s_linux_%s", r.repo, r.version, arch)
}

// sh runs a script as whoever started the tests, whose Go caches last.
func sh(script string, args ...string) (string, error) {
	cmd := exec.Command("timeout", append([]string{"8m", "bash", "-ec", script, "sh"}, args...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", script, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

var buildRelease = sync.OnceValues(func() (r release, err error) {
	r.repo = harness.Shared("origin")
	r.commit, err = sh(`
		unset SOURCE_DATE_EPOCH "${!GIT_@}"
		export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
		git init -q "$1"
		git --git-dir "$1/.git" -C ../.. --work-tree . add -A
		cd "$1"
		GIT_COMMITTER_DATE='2024-02-29 23:30 +0000' git -c user.name=Test -c user.email=test@example.invalid commit -qm source
		git reset -q --hard
		scripts/release >&2
		git rev-parse --short=12 HEAD`, r.repo)
	if err != nil {
		return r, err
	}
	source, err := os.ReadFile(r.repo + "/cmd/guardfs/version.go")
	found := regexp.MustCompile(`const version = "(\d+\.\d+\.\d+)"`).FindSubmatch(source)
	if found == nil {
		return r, errors.Join(err, errors.New("version.go names no version"))
	}
	r.version = string(found[1])
	return r, nil
})

// asUser runs a test as an ordinary user who has no guardfs on PATH. The
// directories that would hold an installed one are below root.
func asUser(t *testing.T, test func(w *harness.World, r release, root string)) {
	harness.RunAs(t, "user", func(w *harness.World) {
		r, err := buildRelease()
		w.Must(err)
		root := w.Mkdir(w.Dir + "/root")
		path := strings.TrimSpace(w.Sh(`echo "$PATH"`).OK().Stdout)
		// The harness needs its own binary to clean up.
		defer w.Setenv("PATH", path)
		w.Setenv("PATH", strings.Replace(path, filepath.Dir(harness.Binary()), root+"/usr/bin", 1))
		test(w, r, root)
	})
}

// lendCaches returns Go's build and module caches at paths where the ordinary
// user can use them, which saves compiling everything again. Overlays keep
// that user's writes out of root's.
var lendCaches = sync.OnceValues(func() (string, error) {
	return sh(`
		((EUID == 0)) || exec go env GOCACHE GOMODCACHE
		mkdir "$1"
		mount -t tmpfs tmpfs "$1"
		for name in GOCACHE GOMODCACHE; do
			mkdir "$1/$name"{,.upper,.work}
			mount -t overlay overlay -o "lowerdir=$(go env $name),upperdir=$1/$name.upper,workdir=$1/$name.work" "$1/$name"
			echo "$1/$name"
		done
		find "$1/GOCACHE" "$1/GOMODCACHE/cache/download" -maxdepth 1 -exec chown nobody {} +`, harness.Shared("caches"))
})

// clone clones the release's repository to dir, for a user who can build it.
func clone(w *harness.World, r release, dir string, flags string) {
	w.Helper()
	caches, err := lendCaches()
	w.Must(err)
	build, modules, _ := strings.Cut(caches, "\n")
	w.Setenv("GOCACHE", build)
	w.Setenv("GOMODCACHE", modules)
	// As in the release, whose compiled packages then serve.
	w.Setenv("GOFLAGS", "-trimpath")
	w.Setenv("CGO_ENABLED", "0")
	w.Patience = 5 * time.Minute
	w.Sh(fmt.Sprintf("git config --global --add safe.directory %s/.git; git clone -q %s file://%[1]s %[3]s", r.repo, flags, harness.Quote(dir))).OK()
}

// demonstrates runs a demonstration, which must have used this program.
func demonstrates(w *harness.World, command, program string) {
	w.Helper()
	contains(w, w.Sh(command).OK().Stdout,
		"FS_NOT_OBSERVED", "FS_STALE_VERSION", "Read-only file system", "went as described", " "+program+" run ")
}

func contains(w *harness.World, text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Fatalf("want %q in:\n%s", part, text)
		}
	}
}
