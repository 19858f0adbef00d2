package confine

import (
	"fmt"
	"slices"
	"strings"

	"guardfs/containment"
	"guardfs/containment/sandbox"
	"guardfs/internal/api"
	"guardfs/internal/gitrepo"
	"guardfs/internal/rules/policy"
)

// Root is a writable root that lies in a repository or a workspace, by their real paths.
type Root struct{ Path, Workspace string }

// Choose returns the second workspaces that serve the roots, and a line for each root
// that goes without though it has work to guard.
func Choose(s sandbox.Spec, roots []Root) (dirs, lines []string) {
	own := s.Workspaces[0].Dir
	for _, root := range roots {
		if !root.holdsWork() {
			continue
		}
		// A mount over more than the root must not cover what the run needs there.
		candidates := []string{root.Workspace, root.Path}
		if !opens(s, root.Workspace) && holdsAny(root.Workspace, s.Git.Paths) {
			candidates = candidates[1:]
		}
		switch i := slices.IndexFunc(candidates, func(dir string) bool { return mayCover(s, dir) }); {
		case i >= 0:
			dirs = append(dirs, candidates[i])
		case containment.Within(root.Path, own):
			lines = append(lines, fmt.Sprintf("%s holds the workspace, so the rest of it has no gate and no history. To guard it all, use -C %[1]s", api.Path(root.Path)))
		default:
			lines = append(lines, fmt.Sprintf("%s has no gate and no history, since the sandbox has rules of its own for it. See: guardfs why %[1]s", api.Path(root.Path)))
		}
	}
	// Of two that overlap, the outer serves both.
	slices.Sort(dirs)
	all := slices.Compact(dirs)
	return slices.DeleteFunc(slices.Clone(all), func(dir string) bool {
		return slices.ContainsFunc(all, func(outer string) bool { return outer != dir && containment.Within(outer, dir) })
	}), lines
}

// holdsWork is false for git's own files, and for a directory that git ignores, such as a cache.
func (r Root) holdsWork() bool {
	below, inside := strings.CutPrefix(r.Path, r.Workspace+"/")
	if !inside {
		return true
	} else if slices.Contains(strings.Split(below, "/"), ".git") {
		return false
	}
	top, err := containment.OpenRoot(r.Workspace)
	if err != nil {
		return true
	}
	defer top.Close()
	repos := gitrepo.New(top, r.Workspace)
	defer repos.Close()
	repo := repos.Find(below)
	return !repo.IgnoresDir(below) || repo.TracksBelow(below)
}

// mayCover reports whether a mount at dir leaves the sandbox's rules in force. A daemon
// hides and protects paths below its top, but has no masks and no state files. Nor can
// it carry another's mount, which the kernel drops with a stale name.
func mayCover(s sandbox.Spec, dir string) bool {
	return !containment.Within(dir, s.Workspaces[0].Dir) && !holdsAny(dir, targets(s.Masked, s.State)) &&
		!withinAny(targets(s.Hidden, s.Masked, s.ReadOnly), dir)
}

// Add makes dir a second workspace of s, and returns the rights in it. Own is the policy
// there, from Loaded.In, and named are the real paths of the user's writable roots.
func Add(s *sandbox.Spec, dir string, own policy.Policy, named []string) policy.Containment {
	s.Workspaces = append(s.Workspaces, sandbox.Workspace{Dir: dir})
	if s.Mode == containment.FullAccess {
		return policy.Containment{Mode: s.Mode}
	}
	var given []string
	if holdsAny(dir, named) {
		given = slices.Concat(named, targets(s.Writable))
	}
	// The run's own workspace may keep its repository there.
	if s.Git.Writable != nil && containment.Within(dir, s.Git.Paths[0]) && s.Mode == containment.WorkspaceWrite {
		given = append(given, s.Git.Paths[0])
	}
	allowed := []string{dir}
	if own.Containment.Mode == containment.ReadOnly {
		allowed = own.Containment.Writable
	}
	given = overlap(given, []string{dir})
	writable := overlap(given, allowed)
	if slices.Contains(writable, dir) {
		return policy.Containment{Mode: containment.WorkspaceWrite}
	}
	limit := policy.NotNamed
	if slices.ContainsFunc(given, func(root string) bool { return !withinAny(writable, root) }) {
		limit = policy.ByOwnFile
	}
	return policy.Containment{Mode: containment.ReadOnly, Writable: writable, Limit: limit}
}

// GrantGit lets a second workspace commit, if it is a linked worktree or a submodule.
func GrantGit(s *sandbox.Spec, dir string) {
	if repo, ok := outsideRepository(dir); ok && repo.top == dir {
		repo.grant(s)
	}
}

// opens reports whether all of dir lies in a writable root.
func opens(s sandbox.Spec, dir string) bool { return withinAny(targets(s.Writable), dir) }

// overlap returns the trees that lie in one of each list.
func overlap(these, those []string) []string {
	var both []string
	for _, pair := range [][2][]string{{these, those}, {those, these}} {
		for _, dir := range pair[0] {
			if withinAny(pair[1], dir) && !slices.Contains(both, dir) {
				both = append(both, dir)
			}
		}
	}
	return both
}

func targets(lists ...[]string) (paths []string) {
	for _, path := range slices.Concat(lists...) {
		target, _ := sandbox.Trace(path)
		paths = append(paths, target)
	}
	return paths
}

func withinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return containment.Within(dir, path) })
}

func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return containment.Within(dir, path) })
}
