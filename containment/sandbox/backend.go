package sandbox

import (
	"errors"
	"fmt"
	"os"

	"guardfs/containment"
)

// Backend is a way to confine a command.
type Backend string

// The back ends, from the most complete.
const (
	Namespaces Backend = "namespaces"
	Landlock   Backend = "landlock"
	// unconfined serves full access where no namespace is needed or allowed.
	unconfined Backend = "none"
)

// The Landlock ABI versions that brought what guardfs uses.
const (
	abiTruncate = 3 // Linux 6.2; before it, any file could be emptied
	abiIoctl    = 5 // Linux 6.10
	abiScopes   = 6 // Linux 6.12
	abiSockets  = 9
)

// forbiddenError says that this machine does not allow the namespace back end.
type forbiddenError struct{ cause error }

func (e forbiddenError) Error() string { return e.cause.Error() }

// choose picks the back end. forbidden is why namespaces failed, or nil.
func choose(mode containment.Mode, forbidden error, landlock int) (Backend, error) {
	switch {
	case forbidden == nil:
		return Namespaces, nil
	case mode == containment.FullAccess:
		return unconfined, nil
	case landlock >= abiTruncate:
		return Landlock, nil
	}
	return "", fmt.Errorf("no sandbox is possible: user namespaces are forbidden (%w) and Landlock is off or older than Linux 6.2; "+
		"allow user namespaces for guardfs, or enable Landlock", forbidden)
}

// Gap names something that a back end does not enforce.
type Gap string

// The gaps. Limit.Detail explains each.
const (
	GapAbstractSockets Gap = "abstract-sockets"
	GapSignals         Gap = "signals"
	GapPathSockets     Gap = "path-sockets"
	GapNestedRename    Gap = "nested-rename"
	GapRootNesting     Gap = "root-nesting"
	GapWorkspacePath   Gap = "workspace-path"
	GapMetadata        Gap = "metadata"
	GapSplitRoots      Gap = "split-roots"
	GapHiddenNames     Gap = "hidden-names"
	GapCaches          Gap = "caches"
	GapState           Gap = "state-files"
	GapLoopback        Gap = "loopback"
	GapSharedIPC       Gap = "shared-ipc"
	GapTerminals       Gap = "terminals"
	GapNesting         Gap = "nesting"
	GapGitDir          Gap = "git-directory"
	GapRedacted        Gap = "redacted"
)

// Limit is one gap, with a sentence for the user.
type Limit struct {
	Gap    Gap    `json:"gap"`
	Detail string `json:"detail"`
}

// Support is what this machine gives the calling user.
type Support struct {
	Backend     Backend `json:"backend"`
	Reason      string  `json:"reason,omitempty"` // why not Namespaces
	LandlockABI int     `json:"landlock_abi"`
	Limits      []Limit `json:"limits"`
}

// Probe builds an empty sandbox to learn which back end Run would use. Its
// error is the one that Run would give.
func Probe() (Support, error) {
	s := Support{LandlockABI: landlockABI()}
	h := newSupervisor()
	defer h.close()
	_, forbidden := h.run(namespaceAttributes(true, false), func() (plan, error) {
		return plan{Backend: Namespaces, Confine: true, Dir: "/", Steps: []step{{Op: opProc, Target: "/proc"}}}, nil
	})
	if forbidden != nil {
		if !errors.As(forbidden, &forbiddenError{}) {
			return s, forbidden
		}
		s.Reason = "user namespaces are forbidden: " + forbidden.Error()
	}
	var err error
	if s.Backend, err = choose(containment.WorkspaceWrite, forbidden, s.LandlockABI); err != nil {
		return s, err
	}
	s.Limits = limits(s.Backend, s.LandlockABI, os.Geteuid() == 0)
	return s, nil
}

func limits(backend Backend, abi int, root bool) []Limit {
	ns, ll := backend == Namespaces, backend == Landlock
	var list []Limit
	add := func(applies bool, gap Gap, detail string) {
		if applies {
			list = append(list, Limit{gap, detail})
		}
	}
	add(abi < abiScopes, GapAbstractSockets, "abstract sockets outside (X11, some D-Bus) are reachable without --no-net; Landlock in Linux 6.12 closes them")
	add(ns && abi < abiScopes, GapSignals, "the rest of the caller's process group can be signalled; Landlock in Linux 6.12 prevents it")
	add(ll && abi < abiScopes, GapSignals, "the user's other processes can be signalled; Linux 6.12 prevents it")
	add(ns, GapPathSockets, "an outside socket is reachable unless the policy hides its path")
	add(ll && abi >= abiSockets, GapPathSockets, "an outside socket in a writable root is reachable unless the policy hides its path")
	add(ll && abi < abiSockets, GapPathSockets, "every outside socket with a path is reachable, even a hidden one, and some (Docker, D-Bus, tmux) run commands")
	add(ns && !root, GapNestedRename, "from a mount namespace of its own, a command can rename a protected path that lies in a writable root outside the workspace")
	add(ns && root, GapRootNesting, "root has no capabilities, so it cannot read other users' private files, or start bubblewrap without sandbox.root_nesting")
	add(ll, GapWorkspacePath, "the command runs in the mountpoint; the own path of the workspace, and of a repository given with --writable, is read-only, and unreadable if protect.hidden names anything")
	add(ll, GapMetadata, "modes, times and extended attributes of the user's files can be changed anywhere")
	add(ll, GapSplitRoots, "no entry can be made directly in a writable directory that holds the workspace or a protected or hidden path; $TMPDIR is moved if need be")
	add(ll, GapHiddenNames, "the names in a hidden directory can be listed, and a file that appears beside a hidden path later is unreadable")
	add(ll, GapCaches, "the real caches are read-only, and those in sandbox.cache_variables are replaced by private ones that start all but empty; pass --writable for another that a tool must fill")
	add(ll, GapState, "at their own paths an agent's settings and ~/.claude.json are read-only, and another state file can only be rewritten in place; a change is held only where sandbox.held_variables leads the agent to a copy")
	add(ll, GapRedacted, "a redacted file that holds a credential (~/.npmrc) is unreadable as a whole")
	add(ll, GapGitDir, "git cannot commit if its directory is outside the workspace, as a linked worktree's is, and that directory's objects/info/alternates can be written")
	add(ll, GapLoopback, "--no-net takes loopback away too")
	add(ll, GapSharedIPC, "/dev/shm, SysV IPC and the process list are shared with the outside")
	add(ll, GapTerminals, "the user's other terminals can be read and written, though not typed into")
	add(ll, GapNesting, "nothing can be mounted, so an agent's own bubblewrap fails")
	return list
}
