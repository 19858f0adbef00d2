package command

import (
	"cmp"
	"slices"
	"strings"
)

// Command is what one git process would do.
type Command struct {
	Verb string
	// Action is what it does to the changes in its Scope, at its Paths. No paths means all.
	Action Action
	Scope  Scope
	Paths  []string
	// Revision, if the repository knows it as one, is not the first of the Paths after all.
	Revision string
	// Target is the revision whose files a reset puts in place, if that is not HEAD. Recurses is set if it takes in submodules.
	Target   string
	Recurses bool

	// Extends is set if it adds to the current branch, or moves it.
	Extends bool
	// Rewrites says which of the branch's commits it may drop: all that Keeps does not lead to.
	Rewrites Rewrite
	Keeps    string
	// Switches is set if it may leave another branch checked out, and Commits if it may make a commit.
	Switches, Commits bool
	// Looks is set if it shows the branch's commits.
	Looks bool
	// Shelters is set if what it starts is its own steps and hooks, which must run to their end.
	Shelters bool
	// Populates is set if the files that it makes are a new checkout.
	Populates bool

	// HidesFailure is set if some version of it exits with 0 when it cannot write.
	HidesFailure bool

	// GitDir and Index are set if it was told to use others than its work tree's own.
	GitDir, Index string
	// Literal is set if its paths have no wildcards.
	Literal bool
}

// Action is what a command does to uncommitted changes.
type Action uint8

// The actions.
const (
	// Careful commands stop by themselves before they would lose a change.
	Careful Action = iota
	Adds
	Commits
	Stashes
	// Resets discards them all in one step, which must not be cut short.
	Resets
	// Discards discards them file by file, and goes on past one that fails.
	Discards
	// SetsAside may drop them on its way, and must not be stopped.
	SetsAside
)

// Scope is a set of kinds of change.
type Scope uint8

// The kinds.
const (
	Staged Scope = 1 << iota
	// StagedElsewhere are the staged changes beyond its paths.
	StagedElsewhere
	Unstaged
	Untracked
)

// Rewrite is how a command may drop commits.
type Rewrite uint8

// The ways.
const (
	NoRewrite Rewrite = iota
	Always
	// IfBehind is a rebase, which does nothing if the branch has Keeps already.
	IfBehind
)

func among(word, words string) bool { return slices.Contains(strings.Fields(words), word) }

// Parse reads git's arguments, without the program's name.
func Parse(args []string, getenv func(string) string) Command {
	l := parse(args)
	if l.has("h", "help") {
		return Command{}
	}
	_, literal := l.global["literal-pathspecs"]
	c := Command{
		Verb:         l.verb,
		Paths:        slices.Concat(l.operands, l.paths),
		Extends:      among(l.verb, "commit merge rebase cherry-pick revert am"),
		Switches:     among(l.verb, "checkout switch rebase bisect symbolic-ref branch stash"),
		Commits:      among(l.verb, "commit merge rebase cherry-pick revert am"),
		Looks:        among(l.verb, "log show reflog"),
		Shelters:     among(l.verb, "commit merge rebase cherry-pick revert am stash checkout switch restore reset add push clone worktree"),
		Populates:    l.verb == "clone" || among(l.verb, "worktree submodule submodule--helper") && among(cmp.Or(l.operands...), "add update"),
		GitDir:       cmp.Or(l.global["git-dir"], getenv("GIT_DIR")),
		Index:        getenv("GIT_INDEX_FILE"),
		Recurses:     l.has("recurse-submodules"),
		HidesFailure: l.verb == "rebase",
		Literal:      literal || getenv("GIT_LITERAL_PATHSPECS") == "1",
	}
	if c.Extends && l.has("abort", "skip", "continue", "quit", "resolved", "edit-todo", "show-current-patch") {
		c.Extends, c.Action = false, SetsAside
	} else if describe := verbs[l.verb]; describe != nil {
		describe(l, &c)
	}
	return c
}

var verbs = map[string]func(line, *Command){
	"add": add, "stage": add, "commit": commit, "stash": stash, "reset": reset, "rebase": rebase,
	"checkout": checkout, "switch": checkout, "rm": remove, "read-tree": readTree, "submodule--helper": submodule,
	"restore": discard, "clean": discard, "checkout-index": discard,
}

// chosen is true of a command whose files are chosen later. The commit then meets what was staged.
func (l line) chosen() bool { return l.has("p", "patch", "interactive", "pathspec-from-file") }

func add(l line, c *Command) {
	switch {
	case l.chosen() || l.has("n", "dry-run", "N", "intent-to-add", "i", "e", "edit", "refresh"):
	case l.has("u", "update", "renormalize"):
		c.Action, c.Scope = Adds, Unstaged
	case len(c.Paths) > 0 || l.has("A", "all"):
		c.Action, c.Scope = Adds, Unstaged|Untracked
	}
}

func commit(l line, c *Command) {
	switch c.Action = Commits; {
	case l.has("dry-run", "short", "porcelain", "long"):
		*c = Command{}
	case l.has("a", "all"):
		c.Scope = Unstaged
	case l.has("i", "include"):
		c.Scope = Unstaged | StagedElsewhere
	case len(c.Paths) > 0 && !l.chosen():
		c.Scope = Unstaged
	case !l.has("o", "only", "pathspec-from-file"):
		c.Scope, c.Paths = Staged, nil
	}
	if c.Extends && l.has("amend") {
		c.Rewrites, c.Keeps = Always, "HEAD^"
	}
}

func stash(l line, c *Command) {
	verb := "push"
	if len(l.operands) > 0 && among(l.operands[0], "push save pop apply list show drop clear branch create store export import") {
		verb, c.Paths = l.operands[0], c.Paths[1:]
	}
	switch c.Action, c.Scope = Stashes, Staged|Unstaged; {
	case verb != "push" && verb != "save" || l.chosen():
		c.Action, c.Scope = Careful, 0
	case l.has("S", "staged"):
		c.Scope = Staged
	case l.has("u", "include-untracked", "a", "all"):
		c.Scope |= Untracked
	}
	if verb == "save" {
		c.Paths = nil // that was its message
	}
}

func reset(l line, c *Command) {
	if l.chosen() || len(l.paths) > 0 || len(l.operands) > 1 {
		return
	}
	c.Extends, c.Rewrites, c.Keeps = true, Always, cmp.Or(append(l.operands, "HEAD")...)
	if l.has("hard") {
		c.Action, c.Scope, c.Paths, c.Target = Resets, Staged|Unstaged, nil, c.Keeps
	} else if l.has("merge") {
		c.Action = SetsAside
	}
}

func rebase(l line, c *Command) {
	if c.Rewrites, c.Keeps = IfBehind, cmp.Or(l.operands...); l.has("i", "interactive", "f", "force-rebase", "no-ff", "onto", "x", "exec", "autosquash", "root") {
		c.Rewrites = Always
	}
}

func checkout(l line, c *Command) {
	switch forced := l.has("f", "force", "discard-changes"); {
	case l.verb == "switch" || l.has("b", "B", "orphan", "detach") || len(c.Paths) == 0 && !l.chosen():
		if c.Paths = nil; forced {
			c.Action, c.Scope, c.Target = Resets, Staged|Unstaged, cmp.Or(l.operands...)
		}
	case forced && len(l.paths) == 0 && len(l.operands) == 1:
		c.Action, c.Scope, c.Revision, c.Target = Resets, Staged|Unstaged, l.operands[0], l.operands[0]
	default:
		// A branch's name among the paths matches nothing, or files that git has found clean.
		c.Action = Discards
	}
	if c.Action == Careful && l.has("m", "merge") {
		c.Action = SetsAside
	}
}

func remove(l line, c *Command) {
	if l.has("f", "force") && !l.has("cached", "n", "dry-run") && len(c.Paths) > 0 {
		c.Action, c.Scope, c.Recurses = Resets, Staged|Unstaged, true
	}
}

func submodule(l line, c *Command) {
	if cmp.Or(l.operands...) == "deinit" && l.has("f", "force") {
		c.Action, c.Scope, c.Paths, c.Recurses = Resets, Staged|Unstaged, c.Paths[1:], true
	}
}

func readTree(l line, c *Command) {
	if l.has("reset") && l.has("u") {
		c.Action, c.Scope, c.Paths, c.Target = Resets, Staged|Unstaged, nil, cmp.Or(l.operands...)
	}
}

func discard(_ line, c *Command) { c.Action = Discards }
