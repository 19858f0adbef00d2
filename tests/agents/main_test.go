package agents

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// installed returns the node_modules that holds the pinned packages.
var installed = sync.OnceValues(func() (string, error) {
	pins, err := os.ReadFile("testdata/package.json")
	if err != nil {
		return "", err
	}
	// Not in the home, which the tests' ordinary user cannot enter.
	cache := fmt.Sprint("/var/tmp/guardfs-agents-", os.Geteuid())
	if err := os.Mkdir(cache, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	if info, err := os.Lstat(cache); err != nil || !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return "", fmt.Errorf("%s is not a directory of yours: remove it", cache)
	}
	dir := fmt.Sprintf("%s/%.8x", cache, sha256.Sum256(pins))
	if _, err := os.Stat(dir); err == nil {
		return dir + "/node_modules", nil
	}
	partial, err := os.MkdirTemp(cache, "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	if err := errors.Join(os.Chmod(partial, 0o755), os.WriteFile(partial+"/package.json", pins, 0o644)); err != nil {
		return "", err
	}
	npm := exec.Command("npm", "install", "--no-package-lock", "--no-audit", "--no-fund")
	npm.Dir = partial
	if out, err := npm.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", npm, err, out)
	}
	return dir + "/node_modules", os.Rename(partial, dir)
})

// useAgents puts the agents on the world's PATH, and returns their node_modules.
func useAgents(w *harness.World) string {
	w.Helper()
	modules, err := installed()
	w.Must(err)
	node, err := exec.LookPath("node")
	w.Must(err)
	w.Setenv("PATH", modules+"/.bin:"+strings.TrimSpace(w.Sh(`echo "$PATH"`).Stdout)+":"+filepath.Dir(node))
	w.Patience = 3 * time.Minute
	return modules
}

// run runs a script under guardfs, with no network.
func run(w *harness.World, script string, flags ...string) harness.Result {
	w.Helper()
	return w.Guardfs(append(append([]string{"run", "--no-net"}, flags...), "--", "bash", "-ec", script)...)
}

// refuses checks that each script starts under guardfs and fails there.
func refuses(w *harness.World, flags []string, scripts ...string) {
	w.Helper()
	s := w.Session(append([]string{"--no-net"}, flags...)...)
	for _, script := range scripts {
		s.Sh(script).Says("(?i)read-only|denied|busy|no such file|cross-device").Fails()
	}
	s.End()
}
