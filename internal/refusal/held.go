package refusal

import (
	"fmt"

	"guardfs/internal/api"
)

// Held tells a writer that its change waits for the user. Git hears what that does to its index.
// Draft names the writer's draft, if any.
func Held(file api.Path, git bool, draft string) string {
	if draft != "" {
		return fmt.Sprintf("guardfs: %s is protected, so its change is held: this draft sees it, and the real directory does not, "+
			"until the user runs this outside any run: guardfs draft apply %s && guardfs held apply", file, draft)
	}
	result := ": this run sees it, and the real directory does not"
	if git {
		result = ". Where git's index has the held version, the real file looks modified to everyone else"
	}
	return fmt.Sprintf("guardfs: %s is protected, so its change is held%s, until the user runs this outside any run: guardfs held apply", file, result)
}
