package confine

import (
	"fmt"
	"os"
	"path/filepath"

	"guardfs/containment/sandbox"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/refusal"
)

// Why puts a verdict into words: the rule, and what would allow the write.
func Why(v sandbox.Verdict) api.Why {
	why := api.Why{Path: v.Path, Allowed: v.Writable(), Held: v.Zone == sandbox.ZoneHeld}
	why.Rule, why.Message = explain(v)
	if v.Outer {
		why.Rule += ", in the enclosing run"
	}
	if !why.Allowed {
		why.Code = gate.SandboxDenied
	}
	return why
}

func explain(v sandbox.Verdict) (rule, message string) {
	covers := func(key string) string { return fmt.Sprintf("%s covers %s", key, v.Top) }
	reveal := fmt.Sprintf("Start the run with --reveal %s, or add it to sandbox.reveal.", v.Top)
	keep := toWrite(string(v.Path))
	if v.Served != "" {
		return "under Landlock a second workspace's own path is read-only", fmt.Sprintf("write %s instead, which is the same file.", v.Served)
	}
	switch v.Zone {
	case sandbox.ZoneWritable:
		return fmt.Sprintf("%s is a writable root", v.Top), ""
	case sandbox.ZoneHidden:
		return covers("sandbox.hidden"), "it can be neither read nor written. " + reveal
	case sandbox.ZoneRedacted:
		return covers("sandbox.redacted"), "it is read-only, and its credentials cannot be read. " + reveal
	case sandbox.ZoneMasked:
		return covers("sandbox.masked"), "what is there outside cannot be reached, and nothing is kept. " + reveal
	case sandbox.ZoneProtected:
		return fmt.Sprintf("%s is protected (sandbox.read_only, reserved, held or state_keys, protect.paths, or git's own files)", v.Top),
			"programs outside the sandbox obey it. Change it outside guardfs, or take it out of that list."
	case sandbox.ZoneCache:
		if v.Backend == sandbox.Landlock {
			return covers("sandbox.caches"), "Landlock cannot make a private copy of a cache. To fill the real one, " + keep
		}
		return covers("sandbox.caches"), "the change is private, and at most this workspace's later runs with the same rights see it. To fill the real cache, " + keep
	case sandbox.ZoneSetting:
		return covers("sandbox.held or state_keys"),
			"under Landlock this path is read-only. Change the copy that a variable in sandbox.held_variables leads to, or change it outside guardfs."
	case sandbox.ZoneHeld:
		return covers("sandbox.held"), "the change is held until the user runs `guardfs held apply` outside."
	case sandbox.ZoneState:
		return covers("sandbox.state_files"), ""
	case sandbox.ZoneGit:
		return fmt.Sprintf("git keeps its state in %s", v.Top), ""
	case sandbox.ZoneScratch:
		return fmt.Sprintf("%s holds a state file", v.Top), "a new entry there ends with the run. To keep it, " + keep
	case sandbox.ZoneRuntime:
		return fmt.Sprintf("%s is the runtime directory of guardfs", v.Top), "no flag opens it. Use another directory."
	case sandbox.ZoneSystem:
		return fmt.Sprintf("%s is the sandbox's own", v.Top), "only /dev/null, the terminal and their kin can be written. For anything else there, use --mode danger-full-access."
	case sandbox.ZoneWorkspace:
		return "under Landlock the workspace's own path is read-only",
			"the run works in the mount, at another path. Use a relative path or $PWD, or run `guardfs mount` on the workspace first, which keeps its path."
	case sandbox.ZoneSplit:
		return fmt.Sprintf("under Landlock a directory that holds %s takes no new entries", v.Top), "use $TMPDIR, or a subdirectory that exists already."
	}
	return "it is outside the workspace and every writable root", "it is read-only. To allow the write, " + keep
}

// toWrite advises the narrowest writable root for a path. If that is missing, the nearest
// directory that exists may be the whole home, or hold other repositories.
func toWrite(path string) string {
	isDir := func(path string) bool { info, err := os.Stat(path); return err == nil && info.IsDir() }
	if !isDir(path) {
		path = filepath.Dir(path)
	}
	advice := fmt.Sprintf("start the run with --writable %s, or add it to containment.writable.", refusal.Quoted(path))
	if !isDir(path) {
		return fmt.Sprintf("create %s outside the run, and %s", refusal.Quoted(path), advice)
	}
	return advice
}
