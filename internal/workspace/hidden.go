package workspace

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/rules/protect"
	"guardfs/internal/session"
)

// hidden follows hidden files through the renames of sessions that may see
// them, so that a new name does not reveal one.
type hidden struct {
	inUse atomic.Bool

	mu       sync.Mutex                // guards the rest
	policies map[string]*protect.Rules // each list of patterns seen so far
	former   map[filestate.ID]formerNames
}

type formerNames struct {
	born  unix.StatxTimestamp // tells the file from a later one with its number
	paths []string
}

func (h *hidden) learn(rights *session.Rights) {
	if !rights.Protection().Hides() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.inUse.Swap(true) {
		h.policies, h.former = map[string]*protect.Rules{}, map[filestate.ID]formerNames{}
	}
	h.policies[strings.Join(rights.Policy.Protect.Hidden, "\n")] = rights.Protection()
}

func born(fd int) unix.StatxTimestamp {
	var st unix.Statx_t
	_ = unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &st)
	return st.Btime
}

// namesOf returns the hidden names that the file has had.
func (h *hidden) namesOf(id filestate.ID, fd int) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	names, ok := h.former[id]
	if ok && names.born != born(fd) {
		delete(h.former, id)
		return nil
	}
	return names.paths
}

func (h *hidden) fromAnyone(path string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, rules := range h.policies {
		if _, ok := rules.Hidden(path); ok {
			return true
		}
	}
	return false
}

// rememberHidden notes the hidden files at and below a path that is about to
// get another name.
func (w *Workspace) rememberHidden(path string, mode uint32) {
	h := &w.hidden
	if !h.inUse.Load() {
		return
	}
	if mode == unix.S_IFDIR {
		_ = tree.Walk(w.root, path, func(below string, entry fuse.DirEntry) bool {
			if entry.Mode == unix.S_IFREG {
				w.rememberHidden(below, entry.Mode)
			}
			return true
		})
		return
	}
	if !h.fromAnyone(path) {
		return
	}
	fd, err := w.root.Open(path, unix.O_PATH)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return
	}
	if paths := h.namesOf(filestate.IDOf(&st), fd); !slices.Contains(paths, path) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.former[filestate.IDOf(&st)] = formerNames{born(fd), append(slices.Clip(paths), path)}
	}
}

// mayReveal refuses any use of a path that is hidden from the caller.
func (r *request) mayReveal(path string, mode uint32) error {
	if pattern, ok := r.Rights.Protection().Hidden(path); ok && mode == unix.S_IFREG && r.protects() {
		return r.refuse(hiddenFile(path, pattern))
	}
	return nil
}

// mayOpen refuses a file that is hidden under any name that it has or had.
func (r *request) mayOpen(fd int, st *unix.Stat_t, paths []string) error {
	rules := r.Rights.Protection()
	if !rules.Hides() || !r.protects() {
		return nil
	}
	names := r.w.allNames(st, paths)
	if len(names) < int(st.Nlink) && !r.Rights.LinksScanned.Load() {
		return r.later(func() {
			r.w.scanLinks()
			r.Rights.LinksScanned.Store(true) // not before: another open would pass meanwhile
		})
	}
	for _, name := range slices.Concat(names, r.w.hidden.namesOf(filestate.IDOf(st), fd)) {
		if pattern, ok := rules.Hidden(name); ok {
			if len(paths) > 0 {
				name = paths[0]
			}
			return r.refuse(hiddenFile(name, pattern))
		}
	}
	return nil
}
