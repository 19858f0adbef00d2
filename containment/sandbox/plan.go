package sandbox

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"guardfs/containment"
	"guardfs/containment/filterfs"
)

// plan is everything the helper does, as plain data.
type plan struct {
	Backend     Backend
	Confine     bool // false in full access: nothing is made read-only and nothing is dropped
	Steps       []step
	Rules       []rule // Landlock file rules
	Landlock    int    // the ABI to use
	NoNet       bool
	NoUserNS    bool // forbid nested user namespaces
	KeepSetfcap bool
	State       []statePlan
	HeldStore   HeldStore
	StandIn     standIn
	StoreLimit  int64
	KeptDir     string // holds the upper layers of the steps that are Kept
	Seedings    []seeding
	TempDir     string   // a directory to remove at the end
	Anchors     []string // the workspaces for which the command could write what took their place
	Lines       []string // for the user, before the command starts
	Dir         string
	Args, Env   []string
	Ignored     []syscall.Signal
}

// statePlan is a State or Held path, and where the command's copy of it is.
type statePlan struct {
	Path, Copy string
	Top        string   // the sandbox's own directory that holds the copy
	Scratch    bool     // Top is a scratch directory
	Overlay    bool     // Top may show the real files already
	Linked     bool     // a symlink to Copy is mounted over Path
	Keys       []string // a State file's keys that are held
	Held, Dir  bool
}

// op is a kind of mount.
type op string

const (
	opBind     op = "bind"      // Source, as writable as it is outside
	opReadOnly op = "read-only" // Source, read-only
	opDevice   op = "device"    // Source, whose device nodes work but cannot be changed
	opEmpty    op = "empty"     // an empty read-only directory
	opBlank    op = "blank"     // a file that cannot be opened
	opTemp     op = "temp"      // an empty writable directory
	opFresh    op = "fresh"     // the same, in the store
	opCopy     op = "copy"      // a read-only file with Content
	opLink     op = "link"      // a symlink to Content, over a file
	opShadow   op = "shadow"    // a read-only directory with the same entries, which can take new mountpoints
	opScratch  op = "scratch"   // a shadow in which the command can make new entries
	opOverlay  op = "overlay"   // Source, copy-on-write
	opFilter   op = "filter"    // Source, in which only what Rules name can change
	opPin      op = "pin"       // what is there already; a mountpoint cannot be renamed or removed
	opFreeze   op = "freeze"    // a read-only pin
	opProc     op = "proc"
	opDev      op = "dev"
	opPts      op = "pts"
)

// step is one mount. Source is a path in the caller's view.
type step struct {
	Op             op
	Target, Source string
	Content        []byte
	Rules          filterfs.Rules
	Make           bool     // the target may be missing, and lies in a file system of the sandbox's own
	Kept           bool     // a cache whose changes go to KeptDir
	Reset          []string // paths in it, or ".", whose earlier changes are dropped
}

// synthetic reports whether the step mounts a directory of the sandbox's own.
func (s step) synthetic() bool {
	return slices.Contains([]op{opEmpty, opTemp, opFresh, opShadow, opScratch, opDev}, s.Op)
}

// writesThrough reports whether changes below the step can reach its source.
func (s step) writesThrough() bool { return s.Op == opBind || s.Op == opFilter }

// readOnly reports whether the step shows what is outside, and lets none of it change.
func (s step) readOnly() bool { return s.Op == opReadOnly || s.Op == opShadow || s.Op == opScratch }

// layout is a set of mounts, at most one for each target.
type layout map[string]step

func (l layout) add(o op, target, source string) {
	l[target] = step{Op: o, Target: target, Source: source}
}

// at returns the mount that decides what path allows. Pins decide nothing.
func (l layout) at(path string) step {
	for {
		if s, ok := l[path]; ok && s.Op != opPin {
			return s
		}
		if path == "/" {
			return step{Op: opReadOnly, Target: "/"}
		}
		path = filepath.Dir(path)
	}
}

// pin keeps path and its parents from being renamed out of the way.
func (l layout) pin(path string) {
	for ; path != "/"; path = filepath.Dir(path) {
		// Only a bind of a directory onto itself is a writable root.
		parent := l.at(filepath.Dir(path))
		if _, taken := l[path]; !taken && parent.Op == opBind && parent.Source == parent.Target {
			l.add(opPin, path, "")
		}
	}
}

// steps orders the mounts so that each comes after those it lies in.
func (l layout) steps() []step {
	steps := make([]step, 0, len(l))
	for _, s := range l {
		s.Make = l.at(filepath.Dir(s.Target)).synthetic()
		steps = append(steps, s)
	}
	slices.SortFunc(steps, func(a, b step) int { return strings.Compare(a.Target, b.Target) })
	return steps
}

var (
	devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
	// The kernel lets uid 0 write these without any capability.
	procControls = []string{"sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "asound", "scsi", "driver", "dynamic_debug", "latency_stats", "pressure", "mtrr"}
)

// planNamespaces lays out the command's view of the file system. Of two rules
// for one path the later wins; otherwise the deeper one does.
func planNamespaces(s Spec, h host) plan {
	p := plan{Backend: Namespaces, Dir: s.Dir, Args: s.Args, Env: s.Env}
	if s.Mode == containment.FullAccess {
		l := layout{}
		l.addWorkspaces(s.Workspaces)
		l.addSupplied(s, h)
		p.Steps = l.steps()
		for _, w := range s.Workspaces {
			p.Anchors = append(p.Anchors, w.Dir)
		}
		return p
	}
	p.Confine, p.Landlock, p.NoNet = true, h.landlock, s.NoNet
	p.KeepSetfcap, p.NoUserNS = h.root && s.RootNesting, h.root && !s.RootNesting
	if p.NoUserNS {
		// Once a nested sandbox adds file rules, a rename between directories needs
		// every layer's leave. Giving it costs nothing here, where nobody can mount.
		p.Rules = []rule{{"/", rightRefer}}
	}

	a := survey(s, h)
	p.Anchors = a.anchors(Namespaces)
	l, state := arrange(a, h)
	p.State, p.HeldStore, p.StoreLimit = state, a.heldStore, MemoryLimit(s.CacheLimit)
	p.Env = newView(Namespaces, a, l, state).export(p.Env)
	l.addWorkspaces(s.Workspaces)
	for _, w := range s.Workspaces {
		if !withinAny(a.runtime, w.Mount) { // the user's own
			l.add(opBind, w.Mount, w.Mount)
		}
	}
	for _, socket := range a.socket {
		l.add(opReadOnly, socket.path, socket.path)
	}
	l.addSupplied(s, h)
	for _, kept := range slices.Concat(a.guarded, a.hidden, a.runtime, a.protected, a.git, a.redactedPlaces(false)) {
		if kept.exists && !a.inWorkspace(filepath.Dir(kept.path)) {
			l.pin(kept.path)
		}
		for _, link := range kept.links {
			if !a.inWorkspace(link) {
				l.pin(link)
			}
		}
	}
	if p.KeptDir = s.Kept.part(h, keptOverlays); p.KeptDir != "" {
		l.markKept(a)
	}
	p.Steps = l.steps()
	return p
}

// arrange applies the Spec's lists. Landlock's plan takes its View from this too.
func arrange(a areas, h host) (layout, []statePlan) {
	l := layout{}
	l.addWritable(a)
	l.addFiltered(a, h)
	l.addSystem(a, h)
	l.addMasks(a)
	l.addProtected(a)
	l.addCaches(a)
	state := l.addState(a)
	return l, append(state, l.addHeld(a)...)
}

func (l layout) addWritable(a areas) {
	for _, root := range a.writable {
		l.add(opBind, root.path, root.path)
	}
	// A file planted at its top, such as commondir, would bring in other settings.
	for _, dir := range a.git {
		if l.at(dir.path).Op == opBind {
			l.add(opReadOnly, dir.path, dir.path)
		}
	}
}

func (l layout) addFiltered(a areas, h host) {
	for _, dir := range a.filtered {
		if !h.canFilter() {
			l.add(opReadOnly, dir.path, dir.path)
			continue
		}
		l[dir.path] = step{Op: opFilter, Target: dir.path, Source: dir.path, Rules: dir.rules}
		for _, sealed := range dir.sealedDirs() {
			if _, taken := l[sealed.path]; !taken {
				l.add(opReadOnly, sealed.path, sealed.path)
			}
		}
	}
}

func (l layout) addSystem(a areas, h host) {
	l.add(opProc, "/proc", "")
	l.add(opDev, "/dev", "")
	l.add(opPts, "/dev/pts", "")
	l.add(opTemp, "/dev/shm", "")
	for _, device := range h.existing(devices...) {
		l.add(opDevice, device.path, device.path)
	}
	// ttyname(3) finds the terminal here; the others stay out of reach.
	for _, terminal := range h.existing(h.terminal) {
		l.add(opDevice, "/dev/console", terminal.path)
	}
	for _, root := range a.writable {
		if containment.Within("/dev/shm", root.path) {
			l.add(opBind, root.path, root.path)
		} else if containment.Within("/dev", root.path) {
			l.add(opDevice, root.path, root.path)
		}
	}
	if l.at("/sys").Op == opBind {
		l.add(opReadOnly, "/sys", "/sys")
	}
	// Only for root, because a covered /proc cannot be mounted again inside.
	if h.root {
		for _, name := range procControls {
			if h.lstat("/proc/"+name) != nil {
				l.add(opFreeze, "/proc/"+name, "")
			}
		}
	}
}

func (l layout) addMasks(a areas) {
	// What a revealed path allows is decided before the masks go on.
	for _, p := range a.revealed {
		o := opReadOnly
		if l.at(p.path).Op == opBind {
			o = opBind
		}
		l.add(o, p.path, p.path)
	}
	for _, p := range a.hidden {
		switch o := l.at(p.path).Op; {
		case o == opEmpty || o == opFresh: // a mask above it serves
		case !p.dir:
			l.add(opBlank, p.path, "/dev/null")
		case isAny(a.masked, p.path):
			l.add(opFresh, p.path, "")
		default:
			l.add(opEmpty, p.path, "")
		}
	}
	for _, p := range a.runtime {
		l.add(opEmpty, p.path, "")
	}
	for _, r := range a.redacted {
		l[r.path] = step{Op: opCopy, Target: r.path, Content: r.content}
	}
}

func (l layout) addProtected(a areas) {
	for _, p := range slices.Concat(a.guarded, a.protected) {
		if !p.exists || a.inWorkspace(p.path) {
			continue
		}
		// A writable root at or below a protected path does not reopen it.
		for target, s := range l {
			if s.writesThrough() && containment.Within(p.path, target) {
				l.add(opReadOnly, target, target)
			}
		}
		if l.at(p.path).writesThrough() {
			l.add(opReadOnly, p.path, p.path)
		}
	}
}

func (l layout) addCaches(a areas) {
	for _, cache := range a.caches {
		if o := l.at(cache.path).Op; o != opReadOnly && o != opShadow {
			continue
		}
		if cache.exists {
			l.add(opOverlay, cache.path, cache.path)
		} else if cache.base != "/" {
			l.add(opShadow, cache.base, "")
			l.add(opFresh, cache.path, "")
		}
	}
}

func (l layout) addState(a areas) (files []statePlan) {
	for _, file := range a.state {
		dir := filepath.Dir(file.path)
		if at := l.at(file.path); dir != "/" && at.readOnly() {
			l.add(opScratch, dir, "")
			files = append(files, statePlan{Path: file.path, Copy: file.path, Top: dir, Scratch: true, Keys: a.stateKeys[file.path]})
		} else if at.Op == opBind && file.exists && len(a.stateKeys[file.path]) > 0 {
			// In a writable root there is no copy to judge.
			l.add(opReadOnly, file.path, file.path)
			l.pin(file.path)
		}
	}
	return files
}
