package protect

import (
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"guardfs/containment"
	"guardfs/internal/rules/policy"
)

// Kind is how a path is protected.
type Kind uint8

// The kinds.
const (
	Free Kind = iota
	// Sealed cannot be created, changed, linked or moved.
	Sealed
	// Hook is sealed, but may be removed with its repository.
	Hook
	// Config is a git configuration file, judged by its content.
	Config
	// Pointer names a git directory, and is judged by its content.
	Pointer
)

// Guard is the protection of one path.
type Guard struct {
	Kind Kind
	// Rule says why, for a message.
	Rule string
	// Twin is the same protected path at the top of the workspace, for a Sealed
	// path further down.
	Twin string
	// Fixed is set for a Sealed path whose change cannot be held either.
	Fixed bool
}

func (g Guard) holdable() bool { return g.Kind == Sealed && !g.Fixed || g.Kind == Hook }

// Has reports whether a path exists. It lets a caller answer for a change that
// it has not made yet.
type Has func(path string) bool

// Rules is one policy's protection. It never changes.
type Rules struct {
	workspace string
	// atTop has every pattern, tied to the top. anywhere has those that hold at
	// any depth, likewise, to be tried on each tail of a path.
	atTop, anywhere policy.Patterns
	// span is the most names that a pattern of anywhere takes to match.
	span           int
	except, hidden policy.Patterns
	paths          []string // the patterns as they were written
	hiddenList     string   // tells one list of hidden patterns from another
	leadIn         []string // names of directories on the way to a protected path
	settings       []string
	// Writable are the session's roots. Outside the workspace, nothing judges
	// what is written there.
	Writable []string
	Repository
	// unsealed is set where changes are held.
	unsealed bool
}

// Repository is what the workspace's own repository adds.
type Repository struct {
	// GitReferencedPaths are paths in the workspace that protected symlinks or git's
	// settings lead to, and the symlinks on the way.
	GitReferencedPaths []string
	// CommonDir is the absolute path of its git directory.
	CommonDir string
	// Mountpoint is another name of the workspace, or "".
	Mountpoint string
	// Found is when these were looked up.
	Found time.Time
}

// New prepares a policy for the workspace at that path.
func New(p policy.Protect, workspace string) *Rules {
	r := &Rules{workspace: workspace, except: compile(p.Except), hidden: compile(p.Hidden), settings: lower(p.GitSettings)}
	r.paths, r.hiddenList = p.Paths, strings.Join(p.Hidden, "\n")
	var atTop, anywhere []string
	for _, text := range lower(p.Paths) {
		rest, deep := strings.CutPrefix(text, "**/")
		deep = deep || !strings.Contains(strings.TrimSuffix(text, "/"), "/")
		rest = strings.TrimPrefix(strings.TrimPrefix(rest, "./"), "/")
		if atTop = append(atTop, "/"+rest); deep {
			anywhere, r.span = append(anywhere, "/"+rest), max(r.span, strings.Count(rest, "/")+1)
			if strings.Contains(rest, "**") {
				r.span = math.MaxInt
			}
		}
		names := strings.Split(strings.TrimSuffix(rest, "/"), "/")
		r.leadIn = append(r.leadIn, slices.DeleteFunc(names[:len(names)-1], func(name string) bool { return name == "**" })...)
	}
	r.atTop, r.anywhere = policy.Compile(atTop), policy.Compile(anywhere)
	return r
}

func lower(list []string) []string {
	list = slices.Clone(list)
	for i, text := range list {
		list[i] = strings.ToLower(text)
	}
	return list
}

func compile(list []string) policy.Patterns { return policy.Compile(lower(list)) }

func match(patterns policy.Patterns, file string, isDir bool) (string, bool) {
	if isDir {
		return patterns.Dir(file)
	}
	return patterns.File(file)
}

// Unsealed returns the rules for held files, which nothing outside runs.
func (r *Rules) Unsealed() *Rules {
	held := *r
	held.unsealed = true
	return &held
}

// Guard returns the protection of a path, which need not exist.
func (r *Rules) Guard(file string, isDir bool, has Has) Guard {
	if g := r.guard(file, isDir, has); !r.unsealed || !g.holdable() {
		return g
	}
	return Guard{}
}

func (r *Rules) guard(file string, isDir bool, has Has) Guard {
	if g := gitGuard(file, isDir, has); g.Kind != Free {
		return g
	}
	if slices.ContainsFunc(r.GitReferencedPaths, func(referenced string) bool { return containment.Within(referenced, file) }) {
		return Guard{Kind: Sealed, Rule: "git's configuration or a protected symlink leads to it"}
	}
	folded := strings.ToLower(file)
	if pattern, ok := match(r.atTop, folded, isDir); ok {
		// Git's data is of no use to one view alone.
		return Guard{Kind: Sealed, Rule: patternRule(pattern), Fixed: InGitDir(file) != ""}
	}
	for tail, twin := folded, file; strings.Contains(tail, "/"); {
		_, tail, _ = strings.Cut(tail, "/")
		_, twin, _ = strings.Cut(twin, "/")
		head := firstNames(tail, r.span)
		if pattern, ok := match(r.anywhere, head, isDir || len(head) < len(tail)); ok {
			if r.excepted(folded[:len(folded)-len(tail)-1]) {
				break
			}
			return Guard{Kind: Sealed, Rule: patternRule(pattern), Twin: twin}
		}
	}
	return Guard{}
}

// firstNames returns the start of a path, up to that many names.
func firstNames(file string, count int) string {
	for i := range len(file) {
		if file[i] == '/' {
			if count--; count == 0 {
				return file[:i]
			}
		}
	}
	return file
}

func patternRule(pattern string) string { return "protect.paths has " + pattern[1:] }

func (r *Rules) excepted(dir string) bool {
	_, ok := r.except.Dir(strings.ToLower(dir))
	return ok
}

// LeadsIn reports whether a protected path may lie below one of this name. Such
// a name must not become a symlink, or be taken by another directory unseen.
func (r *Rules) LeadsIn(file string) bool {
	if r.unsealed {
		return false
	}
	name := strings.ToLower(path.Base(file))
	return r.aboveReferenced(file) || !r.excepted(path.Dir(file)) && slices.ContainsFunc(r.leadIn, func(pattern string) bool {
		ok, _ := path.Match(pattern, name)
		return ok
	})
}

// aboveReferenced reports whether a referenced path lies below dir.
func (r *Rules) aboveReferenced(dir string) bool {
	return slices.ContainsFunc(r.GitReferencedPaths, func(referenced string) bool { return containment.Within(dir, referenced) })
}

// MoveMatters reports whether renaming a directory can change the protection
// of anything in it, so that its content has to be looked at.
func (r *Rules) MoveMatters(from, to string, has Has) bool {
	return r.LeadsIn(from) || r.LeadsIn(to) || r.Hides() ||
		r.excepted(from) && !r.excepted(to) ||
		// A relative pointer to a git directory may now leave the workspace.
		!r.excepted(to) && path.Dir(from) != path.Dir(to) ||
		// A commondir file is safe only two or three levels below this name.
		oneOf("worktrees", path.Base(from), path.Base(path.Dir(from)), path.Base(path.Dir(path.Dir(from))), path.Base(to)) ||
		r.Guard(to+"/x", false, has).Kind != Free || InGitDir(to+"/x") != "" ||
		len(r.atTop) > len(r.anywhere)
}

// Hides reports whether any path is hidden.
func (r *Rules) Hides() bool { return len(r.hidden) > 0 }

// Hidden returns the pattern that hides a file, if one does.
func (r *Rules) Hidden(file string) (string, bool) {
	if !r.Hides() {
		return "", false
	}
	return r.hidden.File(strings.ToLower(file))
}
