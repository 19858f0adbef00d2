package sandbox

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"guardfs/containment"
	"guardfs/containment/filterfs"
	"guardfs/internal/api"
)

// viewEnv carries a run's View to its command, for `guardfs why`. Nothing is
// enforced by it.
const (
	viewEnv = "GUARDFS_VIEW"
	// maxView is half of what execve takes in one variable.
	maxView = 64 << 10
)

// Zone is what a plan makes of a path.
type Zone string

// The zones.
const (
	ZoneReadOnly  Zone = "read-only"
	ZoneWritable  Zone = "writable"
	ZoneHidden    Zone = "hidden"
	ZoneRedacted  Zone = "redacted"
	ZoneMasked    Zone = "masked"
	ZoneProtected Zone = "protected"
	ZoneCache     Zone = "cache"
	ZoneState     Zone = "state"
	ZoneHeld      Zone = "held"
	ZoneScratch   Zone = "scratch" // beside a state file
	ZoneGit       Zone = "git"     // what git needs in its directory outside the workspace
	ZoneRuntime   Zone = "runtime"
	ZoneSystem    Zone = "system"
	// These come with Landlock only.
	ZoneWorkspace Zone = "workspace" // the real directory
	ZoneSetting   Zone = "setting"   // the real path of what is held, which is read-only
	ZoneSplit     Zone = "split"     // a new entry in a directory that holds a hole
)

// View is a plan as the command meets it.
type View struct {
	Backend Backend             `json:"backend"`
	Zones   map[Zone][]api.Path `json:"zones"`
	// Filters holds the rules of each ZoneGit, by its place in that list.
	Filters []filterfs.Rules `json:"filters,omitempty"`
	// Kept holds the directories that stand for caches under Landlock.
	Kept api.Path `json:"kept,omitempty"`
	// StandIn holds the directories that stand for those of HeldVariables under Landlock.
	StandIn api.Path `json:"stand_in,omitempty"`
	// Mounts says where each second workspace is served, if not at its own path.
	Mounts map[api.Path]api.Path `json:"mounts,omitempty"`
	Outer  *View                 `json:"outer,omitempty"`
}

// Preview returns the View that Run would give, and changes nothing. The mounts
// need not exist.
func Preview(s Spec, backend Backend) (View, error) {
	h, err := inspectHost()
	if err != nil {
		return View{}, err
	}
	if s.Mode == containment.FullAccess {
		return fullView(backend), nil
	}
	a := survey(s, h)
	l, state := arrange(a, h)
	return newView(backend, a, l, state), nil
}

// Inherited returns the View of the run that env comes from, or nil.
func Inherited(env []string) (view *View) {
	text, _ := getenv(env, viewEnv)
	if json.Unmarshal([]byte(text), &view) != nil {
		return nil
	}
	return view
}

func (v View) export(env []string) []string {
	v.Outer = Inherited(env)
	text, err := json.Marshal(v)
	if err != nil || len(text) > maxView {
		text = nil
	}
	return Setenv(env, viewEnv, string(text))
}

func fullView(backend Backend) View {
	return View{Backend: backend, Zones: map[Zone][]api.Path{ZoneWritable: {"/"}}}
}

func newView(backend Backend, a areas, l layout, state []statePlan) View {
	zones := map[string]Zone{}
	for target, s := range l {
		if zone := a.zoneOf(s, backend); zone != "" && l.at(filepath.Dir(target)).Op != opDev && l.at(filepath.Dir(target)).Op != opProc {
			zones[target] = zone
		}
	}
	zones["/dev/shm"] = ZoneWritable
	for _, p := range a.writable {
		if containment.Within("/dev", p.path) {
			zones[p.path] = ZoneWritable
		}
	}
	for _, file := range state {
		switch {
		case backend == Landlock && (file.Held || len(file.Keys) > 0):
			zones[file.Path] = ZoneSetting
		case !file.Held:
			zones[file.Path] = ZoneState
		case file.Linked:
			zones[file.Path], zones[file.Top] = ZoneHeld, ZoneHeld
		default:
			zones[file.Path] = ZoneHeld
		}
		if backend == Landlock && file.Linked {
			zones[file.Top] = ZoneProtected
		}
	}
	for _, p := range a.protected {
		// Only a preview meets one that is still to be created.
		if !p.exists && l.at(p.path).Op == opBind {
			zones[p.path] = ZoneProtected
		}
	}
	for _, w := range a.workspaces {
		// The daemon refuses and explains.
		if zones[w.Dir] = ZoneWritable; backend == Landlock && w.Mount != w.Dir {
			zones[w.Dir] = ZoneWorkspace
		}
	}
	v := View{Backend: backend, Zones: map[Zone][]api.Path{}}
	for path, zone := range zones {
		v.Zones[zone] = append(v.Zones[zone], api.Path(path))
		if zone == ZoneGit {
			v.Filters = append(v.Filters, l[path].Rules)
		}
	}
	return v
}

func (v *View) noteStandIn(dir api.Path, files []statePlan) {
	if v.StandIn = dir; len(files) > 0 {
		v.Zones[ZoneScratch] = append(v.Zones[ZoneScratch], dir)
	}
	for _, file := range files {
		zone := ZoneState
		if file.Held {
			zone = ZoneHeld
		}
		v.Zones[zone] = append(v.Zones[zone], api.Path(file.Copy))
	}
}

func (v *View) noteMounts(workspaces []Workspace) {
	v.Mounts = map[api.Path]api.Path{}
	for i, w := range workspaces {
		if i > 0 && w.Mount != w.Dir {
			v.Mounts[api.Path(w.Dir)] = api.Path(w.Mount)
		}
	}
}

func (a areas) zoneOf(s step, backend Backend) Zone {
	switch s.Op {
	case opBind:
		return ZoneWritable
	case opReadOnly:
		if withinAny(slices.Concat(a.protected, a.guarded, a.state), s.Target) {
			return ZoneProtected
		}
		return ZoneReadOnly
	case opEmpty, opBlank, opFresh:
		switch {
		case withinAny(a.runtime, s.Target):
			return ZoneRuntime
		case isAny(a.masked, s.Target):
			return ZoneMasked
		case s.Op == opFresh:
			return ZoneCache
		}
		return ZoneHidden
	case opFilter:
		if backend != Landlock {
			return ZoneGit
		} else if isAny(a.git, s.Target) {
			return ZoneReadOnly
		}
	case opCopy:
		return ZoneRedacted
	case opOverlay:
		return ZoneCache
	case opScratch:
		if backend == Landlock {
			return ZoneReadOnly
		}
		return ZoneScratch
	case opProc, opDev:
		return ZoneSystem
	}
	return ""
}

// Verdict is what a View makes of one path.
type Verdict struct {
	Path api.Path // symlink-free
	Zone Zone
	// Top is where the zone starts. For ZoneSplit it is the hole.
	Top     api.Path
	Backend Backend
	// Served is the same path in the mount, if it is in a second workspace whose own path is read-only.
	Served api.Path
	// Outer is true if an enclosing run decides.
	Outer bool
}

// Writable reports whether a write succeeds, though it may not be kept.
func (v Verdict) Writable() bool {
	switch v.Zone {
	case ZoneWritable, ZoneState, ZoneScratch, ZoneHeld, ZoneGit:
		return true
	case ZoneCache:
		return v.Backend != Landlock
	case ZoneMasked:
		return v.Backend != Landlock && v.Path != v.Top
	}
	return false
}

// Reachable reports whether a socket at the path can be connected to.
func (v Verdict) Reachable(landlock int) bool {
	if v.Backend == Landlock {
		return landlock < abiSockets || v.Zone == ZoneWritable
	}
	// An overlay or a filter gives each socket a new inode, on which nobody listens.
	return !slices.Contains([]Zone{ZoneHidden, ZoneMasked, ZoneRuntime, ZoneSystem, ZoneCache, ZoneHeld, ZoneGit}, v.Zone)
}

func (v View) filterAllows(top api.Path, path string) bool {
	i, name := slices.Index(v.Zones[ZoneGit], top), strings.TrimPrefix(path, string(top)+"/")
	return i < len(v.Filters) && (v.Filters[i].AllowsFile(name) || v.Filters[i].AllowsDir(name))
}

// At judges an absolute path, which need not exist.
func (v View) At(path string) Verdict {
	p := locator{}.locate(path)
	verdict := Verdict{Path: api.Path(p.path), Zone: ZoneReadOnly, Backend: v.Backend}
	for dir, mount := range v.Mounts {
		if containment.Within(string(dir), p.path) {
			verdict.Served = api.Path(rebase(p.path, string(dir), string(mount)))
		}
	}
	var hole api.Path
	for zone, tops := range v.Zones {
		for _, top := range tops {
			if containment.Within(string(top), p.path) && len(top) > len(verdict.Top) {
				verdict.Zone, verdict.Top = zone, top
			}
			if zone != ZoneWritable && zone != ZoneState && below(p.base, string(top)) && top > hole {
				hole = top
			}
		}
	}
	switch {
	case verdict.Zone == ZoneWritable && v.Backend == Landlock && !p.exists && hole != "":
		verdict.Zone, verdict.Top = ZoneSplit, hole
	case verdict.Zone == ZoneScratch && p.base != string(verdict.Top):
		verdict.Zone = ZoneReadOnly // an entry that was there already
	case verdict.Zone == ZoneGit && !v.filterAllows(verdict.Top, p.path):
		verdict.Zone, verdict.Top = ZoneProtected, verdict.Path
	}
	if v.Outer != nil {
		if outer := v.Outer.At(path); !outer.Writable() || outer.Zone != ZoneWritable && verdict.Writable() {
			outer.Outer = true
			return outer
		}
	}
	return verdict
}
