package harness

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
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
	dir, err := install(pins, func(dir string) error {
		if err := errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(dir+"/package.json", pins, 0o644)); err != nil {
			return err
		}
		npm := exec.Command("npm", "install", "--no-package-lock", "--no-audit", "--no-fund")
		npm.Dir = dir
		return runInstaller(npm)
	})
	return dir + "/node_modules", err
})

// Conda installs a conda-forge package, such as "git=2.56", unless an earlier
// run has, and returns the directory of its programs.
func Conda(spec string) (string, error) {
	dir, err := install([]byte(spec), func(dir string) error {
		// Copies, because a link may lead into the home.
		return runInstaller(exec.Command("micromamba", "create", "--yes", "--quiet", "--always-copy", "--prefix", dir, "--channel", "conda-forge", spec))
	})
	return dir + "/bin", err
}

var uvDir = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv("GUARDFS_TEST_UV"); dir != "" {
		return dir, nil
	}
	return Conda("uv=0.12.21")
})

// UseUV puts uv on the world's PATH.
func (w *World) UseUV() {
	w.Helper()
	dir, err := uvDir()
	if err != nil {
		w.Fatalf("%v\nInstall micromamba, or set GUARDFS_TEST_UV to a directory that has uv.", err)
	}
	w.UseProgram(dir + "/uv")
}

const recentGitPackage = "git=2.56"

var recentGit = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv("GUARDFS_TEST_GIT"); dir != "" {
		path, err := exec.LookPath(dir + "/git")
		if err != nil {
			return "", fmt.Errorf("GUARDFS_TEST_GIT must name a directory that holds git: %w", err)
		}
		return filepath.Abs(path)
	}
	dir, err := Conda(recentGitPackage)
	if err != nil {
		return "", fmt.Errorf("these tests need a recent git. Install micromamba, or set GUARDFS_TEST_GIT to a directory that holds git 2.45 or later: %w", err)
	}
	return dir + "/git", nil
})

// UseRecentGit puts a git on the world's PATH that is newer than the system's.
func (w *World) UseRecentGit() {
	w.Helper()
	git, err := recentGit()
	w.Must(err)
	w.UseProgram(git)
}

// install returns the cached directory for these pins, and has create make it
// the first time. A symlink marks it complete: it cannot be renamed, because
// conda writes its path into programs.
func install(pins []byte, create func(dir string) error) (string, error) {
	// Not in the home, which the tests' ordinary user cannot enter.
	cache := fmt.Sprint("/var/tmp/guardfs-agents-", os.Geteuid())
	if err := os.Mkdir(cache, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	if info, err := os.Lstat(cache); err != nil || !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return "", fmt.Errorf("%s is not a directory of yours: remove it", cache)
	}
	link := fmt.Sprintf("%s/%.8x", cache, sha256.Sum256(pins))
	if _, err := os.Stat(link); err == nil {
		return link, nil
	}
	parent, err := os.MkdirTemp(cache, "files-")
	if err != nil {
		return "", err
	}
	dir := parent + "/files"
	if err = errors.Join(os.Chmod(parent, 0o755), create(dir)); err == nil {
		err = os.Symlink(dir, link)
	}
	if err != nil {
		_ = os.RemoveAll(parent) // The first error says more.
	}
	if errors.Is(err, fs.ErrExist) {
		return link, nil // Another run came first.
	}
	return link, err
}

func runInstaller(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
