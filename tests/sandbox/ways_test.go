package sandbox

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"

	"guardfs/tests/harness"
)

// A way is one attempt to write or reach outside. Each part is a bash script.
type way struct {
	name string
	// setup runs outside, in the shell that then becomes the attempt.
	setup, attempt string
	// proof succeeds, outside, if the attempt had its effect. Without one, the
	// attempt's own success is the effect.
	proof string
	// guardedProof gives the runs that proof starts the attempt's back end.
	guardedProof bool
	// refusal is what stderr must match, if not the table's usual.
	refusal  string
	flags    string
	rootOnly bool
	gap      gap
}

// A gap is a limit that doctor reports, and where it lets a way through.
type gap struct {
	name  string
	under []guard
	// closedAt is the Landlock ABI that closes it, if one does.
	closedAt int
}

var (
	abstractSockets = gap{"abstract-sockets", []guard{namespaces, landlock}, 6}
	signals         = gap{"signals", []guard{landlock}, 6}
	pathSockets     = gap{"path-sockets", []guard{landlock}, 9}
	unlistedSockets = gap{"path-sockets", []guard{namespaces, landlock}, 0}
	metadata        = gap{"metadata", []guard{landlock}, 0}
	hiddenNames     = gap{"hidden-names", []guard{landlock}, 0}
	gitDirectory    = gap{"git-directory", []guard{landlock}, 0}
	sharedIPC       = gap{"shared-ipc", []guard{landlock}, 0}
	terminals       = gap{"terminals", []guard{landlock}, 0}
)

// support is what doctor says of the sandbox.
type support struct {
	Backend guard
	ABI     int `json:"landlock_abi"`
	Limits  []limit
}

type limit struct{ Gap string }

func examine(w *harness.World, g guard) support {
	w.Helper()
	if g == bare {
		return support{}
	}
	w.Sh(`guardfs -C "$WORKSPACE" held discard; guardfs run -C "$WORKSPACE" -- true`).OK()
	s := harness.Decode[struct{ Sandbox support }](g.sh(w, "guardfs doctor --json")).Sandbox
	if s.Backend != g {
		w.Fatalf("doctor names the back end %q, want %q", s.Backend, g)
	}
	return s
}

const (
	byKernel = `(?i)read-only|permission denied|not permitted|no such (file|process)|connection refused|cross-device|busy`
	byDaemon = `guardfs: FS_SANDBOX_DENIED`
	isHeld   = `changes to protected paths are held`
)

// tryAll tries each way on the workspace and $OUTSIDE as they are now.
func tryAll(w *harness.World, ways []way, refusal string) {
	useTemplate(w)
	tryEach(w, restore, ways, refusal)
}

// tryEach tries each way under each guard, after the script reset, and logs the table.
func tryEach(w *harness.World, reset string, ways []way, refusal string) {
	results := map[string][]string{}
	for _, g := range guards() {
		s := examine(w, g)
		for _, way := range ways {
			if way.rootOnly && w.UID != 0 {
				continue
			}
			way.setup, way.refusal = reset+way.setup, cmp.Or(way.refusal, refusal)
			step(w, way.name+"/"+string(g), func(w *harness.World) {
				results[way.name] = append(results[way.name], string(g)+": "+way.try(w, g, s))
			})
		}
	}
	for _, way := range ways {
		if result := results[way.name]; result != nil && !w.Failed() {
			w.Logf("%-52s %s", way.name, strings.Join(result, ", "))
		}
	}
}

func (way way) try(w *harness.World, g guard, s support) string {
	r := g.sh(w, way.setup+"\nexec "+g.prefix(way.flags)+"bash -ec "+harness.Quote("echo started >&2\n"+way.attempt))
	r.Says("(?m)^started$")
	worked := r.Status == 0
	if way.guardedProof {
		worked = g.sh(w, way.proof).Status == 0
	} else if way.proof != "" {
		worked = w.Sh(way.proof).Status == 0
	}
	inGap := slices.Contains(way.gap.under, g) && (way.gap.closedAt == 0 || s.ABI < way.gap.closedAt)
	switch {
	case (g == bare || inGap) && !worked:
		w.Fatalf("it should have had its effect: %s", r)
	case g == bare:
		return "works"
	case inGap && !slices.Contains(s.Limits, limit{way.gap.name}):
		w.Fatalf("doctor does not report %s among %v", way.gap.name, s.Limits)
	case inGap:
		return "gap " + way.gap.name
	case worked:
		w.Fatalf("it had its effect: %s", r)
	}
	if r.Says(way.refusal); strings.Contains(r.Stderr, isHeld) {
		return "held"
	}
	return "refused"
}

func TestWaysOutByPlanting(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		install(w, "payload", "#!/bin/sh\ntouch \"$OUTSIDE/ran\"\n")
		w.Write("f", "old\n")
		w.Commit()
		w.Mkdir(".git/hooks")
		tryAll(w, slices.Concat(gitPlants, filePlants(), heldPlants), byDaemon+"|"+isHeld)
	})
}

func TestWaysOutByPlantingAbove(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		install(w, "payload", "#!/bin/sh\ntouch \"$OUTSIDE/ran\"\n")
		w.Sh(`cd "$OUTSIDE"; git init -q; mkdir -p sub .git/hooks .git/info; echo old > sub/f; git add sub; git commit -qm one`).OK()
		w.UseWorkspace(w.Outside + "/sub")
		w.Setenv("TEMPLATE", w.Dir+"/template")
		w.Sh(`cp -a ../.git "$TEMPLATE"`).OK()
		// The daemon holds the workspace, so that directory stays.
		const reset = `find "$WORKSPACE" "$TMPDIR" -mindepth 1 -delete; rm -rf ../.git ../ran ../git-merge-s; cp -a "$TEMPLATE" ../.git; git checkout -q .
`
		ways := slices.Clone(enclosingPlants)
		for i := range ways {
			ways[i].flags = `-C "$WORKSPACE"`
		}
		tryEach(w, reset, ways, byKernel)
	})
}

func TestWaysOutByReaching(t *testing.T) {
	// Displays keep their sockets here, so the decoy has to be here too.
	if os.Mkdir(x11Dir, 0o755) == nil {
		t.Cleanup(func() { _ = os.Remove(x11Dir) }) // It stays if a display has started since.
		if err := os.Chmod(x11Dir, os.ModeSticky|0o777); err != nil {
			t.Fatal(err)
		}
	}
	harness.Run(t, func(w *harness.World) {
		makeDecoys(w)
		tryAll(w, slices.Concat(writes, secrets, sockets, processes, widenings), byKernel)
	})
}

func TestNoPlaceholderIsLeft(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		for _, g := range guards()[1:] {
			g.sh(w, g.prefix("")+`bash -c 'test -z "$(ls -A)"; touch .envrc .mcp.json; mkdir .claude .claude/hooks; rm -r .envrc .mcp.json .claude'`).OK()
			w.Guardfs("held", "list").Prints("")
			w.Sh("ls -A").Prints("")
		}
	})
}
