package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"guardfs/containment"
	"guardfs/containment/sandbox"
	"guardfs/internal/api"
	"guardfs/internal/rules/policy"
	"guardfs/internal/statepath"
)

// Spec returns what p allows outside the workspace. It changes nothing. The
// caller adds the mount and the command, any second workspaces, and then Seal.
func Spec(p policy.Policy, workspace string) sandbox.Spec {
	box := p.Sandbox
	s := sandbox.Spec{Workspaces: []sandbox.Workspace{{Dir: workspace}}, Mode: p.Containment.Mode, NoNet: !box.Network, RootNesting: box.RootNesting}
	if s.Mode == containment.FullAccess {
		return s
	}
	var x policy.Locations
	s.Writable = append(p.WritableRoots(), x.Chosen(box.StateDirs...)...)
	s.Hidden, s.Masked, s.Revealed = x.Every(box.Hidden...), x.Every(box.Masked...), x.Every(box.Reveal...)
	s.Hidden, s.Temp = append(s.Hidden, stores()...), p.Containment.Temp
	s.Redacted, s.SecretWords = x.Every(box.Redacted...), box.SecretWords
	s.ReadOnly = append(x.Every(box.Reserved...), existing(x.Every(box.ReadOnly...))...)
	s.Held = x.Chosen(box.Held...)
	s.ReadOnly = append(s.ReadOnly, unchosen(x.Every(box.Held...), s.Held)...)
	s.Caches = slices.DeleteFunc(x.Chosen(box.Caches...), func(path string) bool { return !strings.HasSuffix(path, "/") && !exists(path) })
	s.CacheLimit, s.CacheSeeds = int64(box.CacheMiB)<<20, cacheSeeds
	s.CacheVariables, s.HeldVariables = directories(&x, box.CacheVariables), directories(&x, box.HeldVariables)
	s.State, s.StateKeys = x.Chosen(box.StateFiles...), map[string][]string{}
	for _, entry := range box.StateKeys {
		file, key, _ := strings.Cut(entry, ":")
		s.StateKeys[file] = append(s.StateKeys[file], key)
	}
	if s.Mode == containment.WorkspaceWrite {
		if repo, ok := outsideRepository(workspace); ok {
			repo.grant(&s)
		}
	}
	return s
}

// Seal protects what it can in the writable roots that no daemon serves.
func Seal(s *sandbox.Spec, p policy.Policy) {
	for _, root := range p.Containment.Writable {
		if s.Mode != containment.FullAccess && !s.InWorkspace(root) {
			s.ReadOnly = append(s.ReadOnly, sealedAtTop(root, p.Protect.Paths)...)
		}
	}
}

// MayWrite reports whether a directory lies in a writable root or a cache.
func MayWrite(s sandbox.Spec, dir string) bool {
	return withinAny(targets(s.Writable, s.Caches), targets([]string{dir})[0])
}

// Prepare creates the state directories that a first run needs.
func Prepare(p policy.Policy) error {
	if p.Containment.Mode == containment.FullAccess {
		return nil
	}
	for _, dir := range stores() {
		// Only what exists can be hidden. If it cannot be made, no run keeps or holds anything there.
		_ = os.MkdirAll(dir, 0o700)
	}
	for _, dir := range new(policy.Locations).Chosen(p.Sandbox.StateDirs...) {
		// EROFS: an outer run has not granted it, so this one cannot.
		if err := os.MkdirAll(dir, 0o700); err != nil && !errors.Is(err, syscall.EROFS) {
			return fmt.Errorf("cannot create the state directory %s (%w): check $HOME, or pass --preset none", api.Path(dir), errors.Unwrap(err))
		}
	}
	return nil
}

// ForDaemon returns the policy that a workspace's daemon enforces. The sandbox leaves the
// workspace alone, so its paths that lie there, as in a workspace that is the
// home or holds its dotfiles, become patterns.
func ForDaemon(p policy.Policy, s sandbox.Spec, workspace string) policy.Policy {
	p.RightsKey = RightsKey(p, s)
	// To name a second workspace must open nothing that the sandbox would have closed there.
	second := workspace != s.Workspaces[0].Dir
	home := filepath.Clean(os.Getenv("HOME"))
	realHome, _ := filepath.EvalSymlinks(home)
	patterns := func(paths []string, follow bool) (inside []string) {
		for _, path := range paths {
			if path = filepath.Clean(path); realHome != "" && containment.Within(home, path) {
				path = filepath.Join(realHome, strings.TrimPrefix(path, home))
			}
			names := []string{path}
			if follow {
				target, links := sandbox.Trace(path)
				if names = append(names, target); second {
					names = append(names, links...)
				}
			}
			for _, name := range slices.Compact(names) {
				if rest, ok := strings.CutPrefix(name, workspace+"/"); ok {
					inside = append(inside, "/"+literal(rest))
				}
			}
		}
		return inside
	}
	revealed := patterns(s.Revealed, second)
	hidden := slices.DeleteFunc(patterns(slices.Concat(s.Hidden, s.Redacted), second), func(text string) bool { return slices.Contains(revealed, text) })
	p.Protect.Hidden = slices.Concat(p.Protect.Hidden, hidden, patterns(stores(), true))
	p.Protect.Paths = slices.Concat(p.Protect.Paths, patterns(slices.Concat(s.ReadOnly, s.Held, stores()), true))
	if s.Git.Writable == nil { // as in a draft
		p.Protect.Paths = append(p.Protect.Paths, patterns(s.Git.Paths, false)...)
	}
	// No .git file may lead to where the sandbox lets the run write. Landlock shares /dev/shm.
	var roots []string
	for _, path := range slices.Concat(s.Writable, s.Git.Writable, []string{"/dev/shm"}) {
		roots = append(roots, resolve("/", path))
	}
	// The run can make these if they are missing.
	for _, dir := range s.Git.Paths {
		roots = append(roots, under(dir, s.Git.Filtered[dir].Trees...)...)
	}
	for _, w := range s.Workspaces {
		roots = append(roots, w.Dir)
	}
	for _, root := range roots {
		if root != "" && !containment.Within(workspace, root) && !slices.Contains(p.Containment.Writable, root) {
			p.Containment.Writable = append(slices.Clip(p.Containment.Writable), root)
		}
	}
	// The lists would only slow the handshake down.
	p.Sandbox = policy.Sandbox{CacheMiB: p.Sandbox.CacheMiB, SignCommits: p.Sandbox.SignCommits, SignTags: p.Sandbox.SignTags}
	return p
}

// stores returns the directories of what runs leave for later runs. No run may reach them, whatever the policy says.
func stores() []string {
	if state := statepath.Dir(); state != "" {
		return []string{statepath.Caches(state), statepath.AllHeld(state)}
	}
	return nil
}

// directories returns where each NAME=PATH leads: to the variable's value, or else to the path.
func directories(x *policy.Locations, assignments []string) map[string]string {
	dirs := map[string]string{}
	for _, entry := range assignments {
		name, usual, _ := strings.Cut(entry, "=")
		if paths := x.Chosen("$"+name, usual); len(paths) > 0 {
			dirs[name] = paths[0]
		}
	}
	return dirs
}

// unchosen returns the paths that a program would obey if its variable were otherwise.
func unchosen(every, chosen []string) []string {
	return slices.DeleteFunc(every, func(path string) bool {
		return slices.Contains(chosen, path) || slices.ContainsFunc(chosen, func(other string) bool {
			one, two := filepath.Clean(path), filepath.Clean(other)
			dir := resolve("/", filepath.Dir(one))
			return dir != "" && filepath.Base(one) == filepath.Base(two) && dir == resolve("/", filepath.Dir(two))
		})
	})
}

// literal returns the pattern that matches only name.
func literal(name string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`).Replace(name)
}

// sealedAtTop returns the protected paths that exist at the top of root. A
// missing one would need a placeholder to carry its mount.
func sealedAtTop(root string, patterns []string) (paths []string) {
	for _, pattern := range patterns {
		pattern = strings.Trim(strings.TrimPrefix(strings.TrimPrefix(pattern, "**/"), "./"), "/")
		if strings.Contains(pattern, "**") {
			continue // it would take a walk of the whole root
		}
		matches, _ := doublestar.Glob(os.DirFS(root), pattern) // the policy has checked the pattern
		for _, name := range matches {
			paths = append(paths, filepath.Join(root, name))
		}
	}
	return append(paths, gitSeals(root)...)
}

func exists(path string) bool { return syscall.Access(path, syscall.F_OK) == nil }

func existing(paths []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return !exists(path) })
}
