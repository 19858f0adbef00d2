package held

import (
	"fmt"
	"path"

	"guardfs/gate"
	"guardfs/internal/api"
)

// Why a change is not applied.
const (
	RivalReason    = "runs with different rights hold different changes to it. Choose one with --rights, from: guardfs held list"
	UnseenReason   = "a run has changed it since the last `guardfs held diff`. Look at that again, then retry"
	ConflictReason = "the real one has changed since. Compare them with `guardfs held diff`, then apply with --force, or discard"
)

// ConflictNote goes with the patch of a change that is a conflict.
func ConflictNote(file api.Path) string {
	return fmt.Sprintf("%s has changed since its change was held, so this diff also takes that back.", file)
}

// StagedNote follows the discard of changes that git's index has.
func StagedNote(files []api.Path) string {
	which := files[0].String()
	if len(files) > 1 {
		which += fmt.Sprintf(" and %d more", len(files)-1)
	}
	return "git's index still has what was discarded in " + which + ". So the real version now looks like your own change, and the next " +
		"`git commit -a` takes it. See it with `git diff`. Keep it with `git add FILE`, or take the index's after all with `git restore FILE`."
}

// NoneAt is the error for a path that names no change.
func NoneAt(top api.Path) error {
	if path.IsAbs(string(top)) {
		return api.Errorf(gate.NotFound, "no change to %s is held here. See: guardfs held list. For another workspace, add -C DIR", top)
	}
	return api.Errorf(gate.NotFound, "no change to %s is held. See: guardfs held list", top)
}
