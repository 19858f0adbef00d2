package confine

import (
	"slices"

	"guardfs/containment/filterfs"
)

// These name what git writes in its directory and does not obey as a setting, a
// hook or a pointer. See gitrepository-layout(5).
var (
	// sharedState is what all worktrees of a repository write. gc locks HEAD to
	// expire its log.
	sharedState = filterfs.Rules{
		Files: []string{"packed-refs", "packed-refs.new", "shallow", "shallow_*", "gc.pid", "gc.log", "info/refs", "info/refs_*", "HEAD.lock"},
		Trees: []string{"logs", "rr-cache", "lfs"},
	}
	// wholeState adds what the main worktree keeps there.
	wholeState = filterfs.Rules{
		Files: slices.Concat(sharedState.Files, []string{
			"HEAD", "*_HEAD", "MERGE_*", "AUTO_MERGE", "BISECT_*", "*_MSG", "*_EDITMSG",
			"index", "index.*", "next-index-*", "sharedindex*", "guardfs-*", "rebased-patches", "*.patch", "*.diff",
		}),
		Trees: slices.Concat(sharedState.Trees, []string{"rebase-merge", "rebase-apply", "sequencer"}),
		Bans: []filterfs.Ban{
			{Files: "rebase-merge/git-rebase-todo*", Content: `(?m)^\s*(x|exec)`, Reason: "git would run its exec lines later. Run this rebase outside guardfs."},
			{Files: "rebase-merge/strategy", Content: "/", Reason: strategyByPath},
			{Files: "sequencer/opts*", Content: "/", Reason: strategyByPath},
		},
	}
	// objectIndexes leaves out alternates.
	objectIndexes = filterfs.Rules{Files: []string{"packs", "packs_*", "commit-graph"}, Trees: []string{"commit-graphs"}}
)

const strategyByPath = "a merge strategy with a slash can name any program. Run this command outside guardfs."
