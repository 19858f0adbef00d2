package classify

import (
	"path"
	"strings"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/gitrepo"
	"guardfs/internal/rules/policy"
)

// ordinaryName stands for a file that no pattern singles out.
const ordinaryName = "ordinary-file"

// A Classifier applies one policy's lists to a workspace. It is safe for
// concurrent use. Paths are clean and relative to the workspace.
type Classifier struct {
	root                             *containment.Root
	repos                            *gitrepo.Repos
	exempt, scratch, always, reports policy.Patterns
	// places is nil unless this is a survey.
	places map[string]*place
}

// Result is a class and the reason for it.
type Result struct {
	Class gate.Class
	Rule  string // a short phrase, safe to print
}

// New returns a classifier. It reads nothing yet.
func New(root *containment.Root, repos *gitrepo.Repos, lists policy.Gate) *Classifier {
	return &Classifier{root, repos, policy.Compile(lists.Exempt), policy.Compile(lists.Scratch), policy.Compile(lists.Always), policy.Compile(lists.Reports), nil}
}

// File classifies a file, which need not exist.
func (c *Classifier) File(file string) Result {
	if InGit(file) {
		return Result{gate.Ignored, "inside .git"}
	}
	if pattern, ok := c.exempt.File(file); ok {
		return Result{gate.Ignored, matches("gate.exempt", pattern)}
	}
	if rule, ok := c.exemptByContent(file); ok {
		return Result{gate.Ignored, rule}
	}
	at := c.placeOf(file)
	repo := at.repo
	if repo.Tracked(file) {
		return Result{gate.Guarded, "tracked by git"}
	}
	if pattern, ok := c.scratch.File(file); ok {
		return Result{gate.Scratch, matches("gate.scratch", pattern)}
	}
	if dir, ok := at.cacheDir(); ok {
		return Result{gate.Scratch, api.Path(dir).String() + " has a " + cacheTag}
	}
	if pattern, ok := c.always.File(file); ok {
		return Result{gate.Guarded, matches("gate.always", pattern)}
	}
	if pattern, ok := repo.Ignored(file); ok {
		return Result{gate.Ignored, "ignored by git (" + api.Path(pattern).String() + ")"}
	}
	if pattern, ok := c.reports.File(file); ok {
		return Result{gate.Ignored, "untracked, and " + matches("gate.reports", pattern)}
	}
	if repo == nil {
		return Result{gate.Guarded, "in no git repository"}
	}
	return Result{gate.Guarded, "untracked and not ignored by git"}
}

// IsLitter reports whether an untracked file is one that nobody means to commit.
func (c *Classifier) IsLitter(file string) bool {
	_, report := c.reports.File(file)
	return report || c.File(file).Class == gate.Scratch
}

// Dir returns the class that a new, ordinarily named file in dir would get.
func (c *Classifier) Dir(dir string) Result { return c.File(path.Join(dir, ordinaryName)) }

// Holds is false only if no file below dir can be guarded.
func (c *Classifier) Holds(dir string) bool {
	if _, exempt := c.exempt.Dir(dir); exempt || InGit(dir) {
		return false
	}
	return !c.markedScratch(dir) || c.repos.Find(dir).TracksBelow(dir) || c.mayHoldRepository(dir)
}

// InGit reports whether a path is a .git, be it a directory or a file, or lies in one.
func InGit(file string) bool {
	for name := range strings.SplitSeq(file, "/") {
		if name == ".git" {
			return true
		}
	}
	return false
}

func matches(key, pattern string) string {
	return "matches " + api.Path(pattern).String() + " in " + key
}
