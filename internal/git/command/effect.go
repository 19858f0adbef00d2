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
	// Target is the revision whose files a reset puts in place, if that is not HEAD.
	Target string
	// Nested says what a reset does to the repositories at its paths.
	Nested Nested

	// Extends is set if it adds to the current branch, or moves it.
	Extends bool
	// Rewrites says which of the branch's commits it may drop: all that Keeps does not lead to.
	Rewrites Rewrite
	Keeps    string
	// Branch, if set, is the one that it rewrites. Otherwise that is the current one.
	Branch string
	// Switches is set if it may leave another branch checked out, and MakesCommits if it may add one.
	Switches, MakesCommits bool
	// Looks is set if it shows the branch's commits.
	Looks bool
	// Shelters is set if what it starts is its own steps and hooks, which must run to their end.
	Shelters bool
	// ChecksOut is set if it replaces only files that it has found clean, but for an autostash.
	ChecksOut bool
	// Picks is set if the user picks a commit's changes as it runs.
	Picks bool
	// HidesFailure is set if some version of it exits with 0 when it cannot write.
	HidesFailure bool

	// GitDir, WorkTree and Index are set if it was told to use others than it would find.
	GitDir, WorkTree, Index string
	// Literal is set if its paths have no wildcards.
	Literal bool
}

// Action is what a command does to uncommitted changes.
type Action uint8

// The actions.
const (
	// Discards is also for any command that is not known to do better. It may
	// discard them file by file, and is refused file by file.
	Discards Action = iota
	// Careful commands stop by themselves before they would lose a change.
	Careful
	Adds
	Commits
	Stashes
	// Resets discards them all in one step, which must not be cut short.
	Resets
	// SetsAside may drop them on its way, and must not be stopped.
	SetsAside
)

// Nested is what a command does to submodules and worktrees.
type Nested uint8

// The kinds.
const (
	LeavesNested Nested = iota
	ResetsNested
	RemovesNested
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

// The verbs that add to the branch, and the others that are careful of uncommitted changes.
const (
	extending = "commit merge rebase cherry-pick revert am"
	careful   = "add stage apply mv rm stash reset switch checkout read-tree pull clone fetch push config bisect " +
		"sparse-checkout submodule submodule--helper worktree rerere merge-file merge-index merge-recursive"
)

// HookRunner returns what a program that runs hooks amounts to when it is started by hand. It stashes as it does under git.
func HookRunner(name string) (Command, bool) {
	return Command{Verb: name, Action: SetsAside, Shelters: true}, among(name, "pre-commit pre_commit prek lint-staged lefthook overcommit")
}

// Parse reads git's arguments, without the program's name.
func Parse(args []string, getenv func(string) string) Command {
	l := parse(args)
	if l.hasExactly("help") || len(args) > 0 && args[len(args)-1] == "-h" && l.has("h") {
		return Command{}
	}
	_, literal := l.global["literal-pathspecs"]
	extends := among(l.verb, extending)
	c := Command{
		Verb:         l.verb,
		Paths:        slices.Concat(l.operands, l.paths),
		Extends:      extends,
		MakesCommits: extends,
		Switches:     among(l.verb, "checkout switch rebase bisect symbolic-ref branch stash"),
		Looks:        among(l.verb, "log show reflog"),
		Shelters:     extends || among(l.verb, "stash checkout switch restore reset add push clone worktree"),
		ChecksOut:    extends || among(l.verb, "switch checkout bisect"),
		Picks:        l.has("p", "patch", "interactive"),
		HidesFailure: among(l.verb, "rebase submodule--helper"),
		GitDir:       cmp.Or(l.global["git-dir"], getenv("GIT_DIR")),
		WorkTree:     cmp.Or(l.global["work-tree"], getenv("GIT_WORK_TREE")),
		Index:        getenv("GIT_INDEX_FILE"),
		Literal:      literal || getenv("GIT_LITERAL_PATHSPECS") == "1",
	}
	if extends || among(l.verb, careful) {
		c.Action = Careful
	}
	if l.has("recurse-submodules") {
		c.Nested = ResetsNested
	}
	switch goesOn := extends && l.verb != "commit"; {
	case goesOn && (l.has("abort", "skip") || l.hasExactly("quit", "edit-todo", "show-current-patch")):
		c.Extends, c.Action = false, SetsAside
	case goesOn && l.has("continue", "resolved"):
		c.Extends, c.Action, c.Scope, c.Paths = false, Commits, Staged, nil
	case verbs[l.verb] != nil:
		verbs[l.verb](l, &c)
	}
	return c
}

var verbs = map[string]func(line, *Command){
	"add": add, "stage": add, "commit": commit, "stash": stash, "reset": reset, "rebase": rebase, "checkout": checkout,
	"switch": checkout, "mv": move, "rm": remove, "read-tree": readTree, "submodule--helper": submodule, "worktree": worktree,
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
		*c = Command{Action: Careful}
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
	if branch := cmp.Or(l.options["B"], l.options["C"], l.options["force-create"]); branch != "" {
		c.Rewrites, c.Branch, c.Keeps = Always, branch, cmp.Or(append(l.operands, "HEAD")...)
	}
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
		c.Action, c.Scope, c.Nested = Resets, Staged|Unstaged, RemovesNested
	}
}

func submodule(l line, c *Command) {
	if cmp.Or(l.operands...) == "deinit" && l.has("f", "force") {
		c.Action, c.Scope, c.Paths, c.Nested = Resets, Staged|Unstaged, c.Paths[1:], RemovesNested
	}
}

func readTree(l line, c *Command) {
	if l.has("reset") && l.has("u") {
		c.Action, c.Scope, c.Paths, c.Target = Resets, Staged|Unstaged, nil, cmp.Or(l.operands...)
	}
}

func worktree(l line, c *Command) {
	if len(l.operands) == 2 && l.operands[0] == "remove" && l.has("f", "force") {
		c.Action, c.Scope, c.Paths, c.Nested = Resets, Unstaged, l.operands[1:], RemovesNested
	}
}

func move(l line, c *Command) {
	if l.has("f", "force") {
		c.Action = Discards
	}
}
