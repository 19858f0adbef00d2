package protect

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/refusal"
)

// HiddenNames follows hidden files through the renames of sessions that may see
// them, so that a new name does not reveal one. The zero value is ready.
type HiddenNames struct {
	inUse atomic.Bool

	mu       sync.Mutex        // guards the rest
	policies map[string]*Rules // each list of patterns seen so far
	former   map[filestate.ID]formerNames
}

type formerNames struct {
	born  unix.StatxTimestamp // tells the file from a later one with its number
	paths []string
}

// Learn makes it follow the files that these rules hide.
func (h *HiddenNames) Learn(rules *Rules) {
	if !rules.Hides() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.inUse.Swap(true) {
		h.policies, h.former = map[string]*Rules{}, map[filestate.ID]formerNames{}
	}
	h.policies[rules.hiddenList] = rules
}

func born(fd int) unix.StatxTimestamp {
	var st unix.Statx_t
	_ = unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &st)
	return st.Btime
}

// Former returns the hidden names that the file has had.
func (h *HiddenNames) Former(id filestate.ID, fd int) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	names, ok := h.former[id]
	if ok && names.born != born(fd) {
		delete(h.former, id)
		return nil
	}
	return names.paths
}

func (h *HiddenNames) fromAnyone(path string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, rules := range h.policies {
		if _, ok := rules.Hidden(path); ok {
			return true
		}
	}
	return false
}

// Remember notes the hidden files at and below a path that is about to
// get another name.
func (h *HiddenNames) Remember(root *containment.Root, nodes *tree.Tree, path string, mode uint32) {
	if !h.inUse.Load() {
		return
	}
	if mode == unix.S_IFDIR {
		_ = tree.Walk(root, path, func(below string, entry fuse.DirEntry) bool {
			if entry.Mode == unix.S_IFREG {
				h.Remember(root, nodes, below, entry.Mode)
			}
			return true
		})
		return
	}
	if !h.fromAnyone(path) {
		return
	}
	fd, err := root.Open(path, unix.O_PATH)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return
	}
	id := nodes.Identify(path, filestate.IDOf(&st))
	if paths := h.Former(id, fd); !slices.Contains(paths, path) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.former[id] = formerNames{born(fd), append(slices.Clip(paths), path)}
	}
}

func hiddenFile(path, pattern string) error {
	e := refusal.At(gate.SandboxDenied, path, "is hidden from this session: protect.hidden has "+pattern+". Ask the user for what you need from it.")
	e.Hidden = true
	return e
}

// Hides reports whether any path is hidden from the caller.
func (c Checker) Hides() bool { return c.Rules != nil && c.Rules.Hides() }

// mayReveal refuses any use of a path that is hidden from the caller.
func (c Checker) mayReveal(path string, mode uint32) error {
	if c.Hides() && mode == unix.S_IFREG {
		if pattern, ok := c.Rules.Hidden(path); ok {
			return hiddenFile(path, pattern)
		}
	}
	return nil
}

// Open refuses a file that is hidden under any of the names that it has or had.
// The refusal names the first of paths, by which the caller knows it, if there is one.
func (c Checker) Open(paths, names []string) error {
	for i := 0; i < len(names) && c.Hides(); i++ {
		if pattern, ok := c.Rules.Hidden(names[i]); ok {
			if len(paths) > 0 {
				return hiddenFile(paths[0], pattern)
			}
			return hiddenFile(names[i], pattern)
		}
	}
	return nil
}
