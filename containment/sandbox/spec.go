package sandbox

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"guardfs/containment"
	"guardfs/containment/filterfs"
	"guardfs/internal/api"
)

// Spec describes one command and what it may touch. Every path is absolute.
// The package comment says how the lists combine.
type Spec struct {
	Workspaces []Workspace // the first is the run's own
	Mode       containment.Mode
	Writable   []string // directories and single files; those inside a workspace are its daemon's business
	Runtime    string   // guardfs's runtime directory, which is masked
	Dir        string   // the current directory
	Args, Env  []string
	Signals    <-chan syscall.Signal `json:"-"` // each is sent to the command

	Hidden   []string // files, sockets and directories made unreadable
	Masked   []string // the same, but a directory becomes a writable one of the run's own
	Redacted []string // files that are read without the lines that hold one of SecretWords
	Revealed []string // exceptions to Hidden, Masked and Redacted
	ReadOnly []string // protected paths inside writable roots; a trailing slash marks a directory
	Caches   []string // directories whose changes are private to this run, and to later ones with its Kept
	Temp     []string // temp directories, whose changes as Caches are never kept
	State    []string // files that may be replaced by rename although their directory is read-only
	Held     []string // ReadOnly paths of which the command changes a copy, for HeldStore
	NoNet    bool     // loopback only

	// Supplies is a directory of files made for this run. Supplied maps other
	// paths to what in it appears there.
	Supplies string
	Supplied map[string]string

	SecretWords []string
	// StateKeys gives, by a JSON state file's name, the keys whose changes are held.
	StateKeys map[string][]string
	HeldStore HeldStore
	// HeldVariables maps a program's variable to the directory that it would use. Where nothing
	// can be mounted, the variable is set to a stand-in that has the copies of Held and State paths.
	HeldVariables map[string]string
	// CacheLimit bounds, in bytes, the memory that holds changes to Caches
	// that are not kept.
	CacheLimit int64
	Kept       Kept
	// CacheVariables maps a tool's variable to the cache that it would use. Where
	// that has to stay read-only, the variable is set to a private directory.
	CacheVariables map[string]string
	// CacheSeeds says what the directories of some of those variables start with.
	// That pays only once, so without Kept they are left as they are.
	CacheSeeds map[string]func(s Spec, cache string) Seed `json:"-"`
	Git        GitDirs

	// RootNesting leaves root CAP_SETFCAP, without which the kernel lets uid 0
	// start no sandbox of its own. It means nothing for other users.
	RootNesting bool
}

// GitDirs are git directories outside the workspaces. Only the named parts can be
// changed, and none that is reached through a symlink.
type GitDirs struct {
	Paths    []string
	Writable []string                  // directories
	Filtered map[string]filterfs.Rules // directories in which some names can change
}

// Exit statuses of guardfs's own, as env(1) has them.
const (
	statusFailed    = 125
	statusCannotRun = 126
	statusNotFound  = 127
	statusSignal    = 128
)

func (s Spec) validate() error {
	if len(s.Args) == 0 {
		return fmt.Errorf("no command to run: put one after --")
	}
	paths := slices.Concat([]string{s.Dir}, s.Git.Paths,
		s.Writable, s.Hidden, s.Masked, s.Redacted, s.Revealed, s.ReadOnly, s.Caches, s.Temp, s.State, s.Held, s.Git.Writable,
		slices.Collect(maps.Keys(s.Git.Filtered)), slices.Collect(maps.Keys(s.Supplied)), slices.Collect(maps.Values(s.Supplied)))
	optional := []string{s.Runtime, s.Supplies, s.Kept.Dir}
	for _, w := range s.Workspaces {
		paths, optional = slices.Concat(paths, []string{w.Dir, w.Mount}), append(optional, w.Socket)
	}
	for _, path := range optional {
		if path != "" {
			paths = append(paths, path)
		}
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("the sandbox needs an absolute path, not %q", path)
		}
	}
	if s.InWorkspace("/") {
		return fmt.Errorf("cannot guard all of /: name a project directory with -C")
	}
	if s.NoNet && s.Mode == containment.FullAccess {
		return fmt.Errorf("%s does not limit the network: drop --no-net (sandbox.network) or choose another mode", s.Mode)
	}
	return nil
}

// quote keeps a file name from acting on the terminal.
func quote(path string) string { return api.Path(path).String() }

// getenv returns the first value of name in env, as the C library does.
func getenv(env []string, name string) (string, bool) {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// Setenv returns a copy of env in which name has this value.
func Setenv(env []string, name, value string) []string {
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	return append(env, name+"="+value)
}
