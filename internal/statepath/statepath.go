package statepath

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"
)

// KeyLength is the length of a Key.
const KeyLength = 20

// MountSuffix follows the Key in the name of a private mountpoint.
const MountSuffix = ".mnt"

// Dir is guardfs's state directory, or "" if the user has no home.
func Dir() string {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		state = filepath.Join(os.Getenv("HOME"), ".local", "state")
	}
	if !filepath.IsAbs(state) {
		return ""
	}
	return filepath.Join(state, "guardfs")
}

// Log is the file in which all of a user's daemons log.
func Log() string { return below(Dir(), "daemon.log") }

// History is the directory of a workspace's history.
func History(state, workspace string) string { return below(state, "history", Key(workspace, "")) }

// AllHeld is the directory of every workspace's held changes.
func AllHeld(state string) string { return below(state, "held") }

// Held is the directory of a workspace's held changes.
func Held(state, workspace string) string { return below(AllHeld(state), Key(workspace, "")) }

// HeldSettings is the directory of the changes that its runs have made to agents' settings outside it.
func HeldSettings(state, workspace string) string {
	return below(AllHeld(state), Key(workspace, "")+"-settings")
}

// StandIns is the directory of the live runs' copies of such settings, where none can be mounted.
func StandIns(state string) string { return below(AllHeld(state), "copies") }

// Stage is where a workspace's new files get the name that they are renamed from.
func Stage(state, workspace string) string { return below(state, "stage", shortKey(workspace)) }

// Roster is the directory that lists a workspace's drafts.
func Roster(state, workspace string) string { return below(state, "drafts", shortKey(workspace)) }

// Caches is the directory of every workspace's kept caches.
func Caches(state string) string { return below(state, "caches") }

// Sessions is the directory of every workspace's saved sessions.
func Sessions(state string) string { return below(state, "sessions") }

// Session is the name of a saved session in that directory.
func Session(workspace, session string) string { return digest(workspace, session)[:32] + ".json" }

// Key starts the names, in the runtime directory, of a workspace's daemon or,
// unless draft is "", of that draft.
func Key(workspace, draft string) string { return digest(workspace, draft)[:KeyLength] }

// below gives "" where there is no state directory, and never a relative path.
func below(state string, names ...string) string {
	if state == "" {
		return ""
	}
	return filepath.Join(state, filepath.Join(names...))
}

func digest(workspace, part string) string {
	if part != "" {
		workspace += "\x00" + part
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(workspace)))
}

func shortKey(workspace string) string { return fmt.Sprintf("%016x", xxh3.HashString(workspace)) }
