package harness

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// NodeModules installs the packages that the test package's testdata/package.json
// pins, unless an earlier run has, and returns their node_modules.
var NodeModules = sync.OnceValues(func() (string, error) {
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
