package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"guardfs/containment"
	"guardfs/internal/api"
)

// planLandlock grants what planNamespaces would leave open, as far as rules
// that can only allow will go.
func planLandlock(s Spec, h host) (plan, error) {
	p := planInMountpoint(s, h)
	p.Backend, p.Confine, p.Landlock, p.NoNet = Landlock, true, h.landlock, s.NoNet
	a := survey(s, h)
	p.Anchors = a.anchors(Landlock)

	// Root could read a disk through its device node.
	unreadable := slices.Concat(a.hidden, a.redactedPlaces(true), h.existing("/dev"))
	for _, w := range a.workspaces {
		if w.HidesFiles {
			unreadable = append(unreadable, h.withAliases(h.existing(w.Dir))...)
		}
	}
	unwritable := slices.Concat(unreadable, a.guarded, a.runtime, a.protected, a.git, h.existing("/proc", "/sys"))
	for _, file := range a.state {
		// A write in place cannot be judged.
		if len(a.stateKeys[file.path]) > 0 {
			unwritable = append(unwritable, file)
		}
	}
	for _, kept := range slices.Concat(a.protected, a.hidden) {
		for _, link := range kept.links {
			unwritable = append(unwritable, place{path: link})
		}
	}
	shared, outer := h.existing("/dev/shm"), cmp.Or(Inherited(s.Env), &View{})
	for _, root := range slices.Concat(h.existing("/"), a.revealed, shared, a.writable, h.existing(s.Supplies, string(outer.StandIn))) {
		p.Rules = grantAround(p.Rules, root.path, rightRead, unreadable)
	}
	roots := slices.Concat(a.writable, shared, a.state)
	for _, dir := range a.filtered {
		roots = append(roots, dir.writableFiles()...)
	}
	for _, revealed := range a.revealed {
		p.Rules = grantAround(p.Rules, revealed.path, rightConnect, unwritable)
		if withinAny(a.writable, revealed.path) {
			roots = append(roots, revealed)
		}
	}
	for _, root := range roots {
		if withinAny(slices.Concat(a.guarded, a.protected), root.path) {
			continue
		}
		granted := rightsWrite
		if containment.Within("/dev", root.path) {
			granted |= rightsDevice
		}
		p.Rules = grantAround(p.Rules, root.path, granted, unwritable)
	}
	for _, device := range h.existing(append(slices.Clip(devices), "/dev/ptmx", "/dev/pts", h.terminal)...) {
		p.Rules = append(p.Rules, rule{device.path, rightsDevice})
	}
	for _, w := range a.workspaces {
		p.Rules = append(p.Rules, rule{w.Mount, rightRead | rightsWrite})
	}
	for _, socket := range a.socket {
		p.Rules = append(p.Rules, rule{socket.path, rightConnect})
	}
	p.Rules = append(p.Rules, outputRules()...)

	l, state := arrange(a, h)
	view := newView(Landlock, a, l, state)
	view.noteMounts(s.Workspaces)
	moved := map[string]string{}
	view.Kept = cmp.Or(outer.Kept, api.Path(s.Kept.part(h, keptVariables)))
	p.addStandIn(s, a, h, state)
	view.noteStandIn(cmp.Or(api.Path(p.StandIn.Dir), outer.StandIn), p.State)
	kept := string(view.Kept)
	for variable, cache := range s.CacheVariables {
		seed := s.CacheSeeds[variable]
		if zone := view.At(cache).Zone; zone != ZoneCache && zone != ZoneReadOnly || a.inWorkspace(cache) || seed != nil && kept == "" {
			continue
		}
		moved[variable] = variable
		if seed != nil {
			p.Seedings = append(p.Seedings, seeding{seed(s, cache), cache, filepath.Join(kept, variable)})
		}
	}
	if kept != "" {
		p.moveVariables(kept, moved)
		clear(moved)
		view.Zones[ZoneWritable] = append(view.Zones[ZoneWritable], view.Kept)
	}
	p.Env = view.export(p.Env)

	// A temp directory that had to be split takes no new files; a private one does.
	name, _ := getenv(s.Env, "TMPDIR")
	temp := h.locate(cmp.Or(name, "/tmp"))
	if !withinAny(a.writable, temp.path) {
		return p, nil
	}
	if holdsAny(temp.path, unwritable) {
		moved["TMPDIR"] = ""
	}
	if len(moved) == 0 {
		return p, nil
	}
	var err error
	if p.TempDir, err = os.MkdirTemp(temp.path, "guardfs-tmp-"); err != nil {
		return plan{}, fmt.Errorf("cannot make a temp directory (%w): set TMPDIR to a writable one", err)
	}
	p.moveVariables(p.TempDir, moved)
	return p, nil
}

// moveVariables grants dir, and points each variable at its subdirectory there.
func (p *plan) moveVariables(dir string, subdirectories map[string]string) {
	p.Rules = append(p.Rules, rule{dir, rightRead | rightsWrite})
	for variable, subdirectory := range subdirectories {
		p.Env = Setenv(p.Env, variable, filepath.Join(dir, subdirectory))
	}
}

// outputRules lets /dev/stdout and its kin be opened when they are files.
func outputRules() (rules []rule) {
	for fd := range 3 {
		name := containment.ProcPath(fd)
		link, err := os.Lstat(name)
		path, _ := os.Readlink(name)
		if file, _ := os.Stat(name); err != nil || file == nil || !file.Mode().IsRegular() {
			continue
		}
		// The link's mode shows how the descriptor was opened.
		if link.Mode()&0o200 != 0 {
			rules = append(rules, rule{path, rightsEdit})
		}
	}
	return rules
}

func holdsAny(dir string, places []place) bool {
	return slices.ContainsFunc(places, func(p place) bool { return below(dir, p.path) })
}

// grantAround grants rights at and below root, except at the holes. A rule
// covers a whole tree, so a directory that holds a hole gets none itself and
// each of its other entries gets one.
func grantAround(rules []rule, root string, granted rights, holes []place) []rule {
	if slices.ContainsFunc(holes, func(p place) bool { return p.path == root }) {
		return rules
	}
	if !holdsAny(root, holes) {
		return append(rules, rule{root, granted})
	}
	entries, _ := os.ReadDir(root) // what cannot be listed is granted nothing
	for _, entry := range entries {
		path := filepath.Join(root, entry.Name())
		if entry.Type() == fs.ModeSymlink || granted != rightRead && hardLinked(entry) {
			continue
		}
		rules = grantAround(rules, path, granted, holes)
	}
	return rules
}

// hardLinked reports whether a rule for this file, which follows its inode,
// would open it under another name too.
func hardLinked(entry fs.DirEntry) bool {
	if entry.IsDir() {
		return false
	}
	info, err := entry.Info()
	return err != nil || info.Sys().(*syscall.Stat_t).Nlink > 1
}
