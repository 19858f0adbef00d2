package main

import (
	"fmt"
	"slices"
)

type suite struct {
	name      string
	rounds    int
	scenarios []scenario
	// The commands suite has these instead.
	operations []operation
	sizes      [2]size
}

func (s suite) inputs() (all []input) {
	for _, sc := range s.scenarios {
		all = append(all, sc.input)
	}
	if s.operations != nil {
		all = append(all, generatedTree(s.sizes[0].files), generatedTree(s.sizes[1].files))
	}
	return all
}

func (s suite) String() string { return s.name }

// scenario is what happens on one fresh mount. Its scripts see $INPUT, the
// input's directory, and $CACHE, an empty writable directory outside the tree.
type scenario struct {
	input input
	// stage fills a new backing directory. Without it, the input's own tree is
	// the backing directory, and the steps must leave it as it is.
	stage string
	steps []step
	// targets are the default ones. With fixedTargets, -targets does not apply.
	targets      []target
	fixedTargets bool
}

type step struct {
	// name is empty for a step that only sets the scene for later ones.
	name string
	kind stepKind
	// scripts run at once, each in a session of its own. The slowest counts.
	scripts []string
	// check runs afterwards in the backing directory, untimed, and adds to the output.
	check string
}

type stepKind int

const (
	// work times scripts from inside their sessions.
	work stepKind = iota
	// warmStart and coldStart time a whole session from outside.
	warmStart
	coldStart
	// setUp times all that comes before and after a script, in a view that is new.
	setUp
	// idle runs nothing: only the daemon's CPU is of interest.
	idle
)

func timed(name, script, check string) step {
	return step{name: name, scripts: []string{script}, check: check}
}

func (sc scenario) workloads() []string {
	var names []string
	for _, st := range sc.steps {
		if st.name != "" {
			names = append(names, st.name)
		}
	}
	return names
}

// The slow scenarios default to fewer targets, to keep each suite near five
// minutes on two cores.
var (
	pair = []target{disk, guardfs}
	few  = []target{disk, overlay, guardfs}
)

func suites(scale float64) []suite {
	return []suite{
		{name: "core", rounds: 5, scenarios: coreScenarios("", sourceTree(scale), "", allTargets)},
		{name: "io", rounds: 3, scenarios: ioScenarios(scale)},
		{name: "build", rounds: 3, scenarios: buildScenarios(scale)},
		{name: "caches", rounds: 3, scenarios: cacheScenarios()},
		{name: "start", rounds: 3, scenarios: startScenarios(scale)},
		{name: "large", rounds: 1, scenarios: slices.Concat(
			coreScenarios("modules-", nodeProject, "--no-ignore", few),
			coreScenarios("flat-", flatTree(scaled(100_000, scale)), "", few),
			coreScenarios("tenfold-", sourceTree(10*scale), "", few),
		)},
		{name: "drafts", rounds: 3, scenarios: draftScenarios(scale)},
		{name: "worktrees", rounds: 3, scenarios: worktreeScenarios(scale)},
		{name: "commands", rounds: 5, operations: operations(), sizes: sizes(scale)},
	}
}

const (
	// walk prints each mode, so that find must stat every entry.
	walk = `find . -type d -printf '%m %p/\n' -o -printf '%m %s %p\n'`
	// listing leaves out the whiteouts of fuse-overlayfs.
	listing      = `find . -maxdepth 1 ! -type c ! -name '.wh.*'`
	gitStatus    = `git status --porcelain --branch`
	emptyProject = `git init -q -b main`
	copyProject  = `cp -a "$INPUT/tree/." . && ` + gitStatus
)

// contents describes a directory in full, but for fuse-overlayfs's own markers.
func contents(dir string) string {
	return `find ` + dir + ` ! -name '.wh.*' -printf '%y %m %p %l\n' -type f -exec cksum {} + | sort`
}

func coreScenarios(prefix string, tree input, rgFlags string, targets []target) []scenario {
	search := "rg " + rgFlags + " --count return ."
	return []scenario{
		{input: tree, targets: targets, steps: []step{
			timed(prefix+"first-walk", walk, ""),
			timed(prefix+"walk", walk, ""),
		}},
		{input: tree, targets: targets, steps: []step{
			timed(prefix+"first-rg", search, ""),
			timed(prefix+"rg", search, ""),
			timed(prefix+"cat-all", `xargs -0 cat <"$INPUT/files" | cksum`, ""),
			timed("", gitStatus, ""),
			timed(prefix+"git-status", gitStatus, ""),
		}},
		{input: tree, targets: targets, stage: emptyProject, steps: []step{
			timed(prefix+"untar", `mkdir copy && tar -C copy -xf "$INPUT/tree.tar"`, contents("copy")),
			timed(prefix+"rm-rf", "rm -rf copy", listing),
		}},
	}
}

func draftScenarios(scale float64) []scenario {
	all := coreScenarios("draft-", sourceTree(scale), "", []target{disk, drafted, guardfs})
	for i, sc := range all {
		all[i].steps, all[i].fixedTargets = nil, true
		// The backing directory does not show a draft, so each check is a step.
		for _, st := range sc.steps {
			if st.check == "" {
				all[i].steps = append(all[i].steps, st)
			} else {
				all[i].steps = append(all[i].steps, timed(st.name, st.scripts[0]+" && echo done", ""), timed("", st.check, ""))
			}
		}
	}
	return all
}

func worktreeScenarios(scale float64) []scenario {
	first := func(name string, in input, script string) scenario {
		return scenario{input: in, targets: []target{disk, worktree, drafted}, fixedTargets: true, steps: []step{{name: name, kind: setUp, scripts: []string{script}}}}
	}
	return []scenario{
		first("new", sourceTree(scale), "git ls-files | wc -l"),
		first("tenfold-new", sourceTree(10*scale), "git ls-files | wc -l"),
		first("to-npm-test", nodeProject, `node -e 'require("assert").equal(require("lodash").sum([1, 2]), 3)' && `+tsc+" && echo passed"),
	}
}

func ioScenarios(scale float64) []scenario {
	var all []scenario
	add := func(in input, stage string, steps ...step) {
		all = append(all, scenario{input: in, stage: stage, steps: steps, targets: allTargets})
	}
	for _, size := range []struct {
		name       string
		block, mib int
	}{{"1m", mebibyte, scaled(512, scale)}, {"4k", pageSize, scaled(64, scale)}} {
		data := dataFile(size.mib)
		io := fmt.Sprintf("bench io -block %d -mib %d", size.block, size.mib)
		reads := []step{timed("read-"+size.name, io+" data", "")}
		if size.block == mebibyte {
			reads = append(reads, timed("cached-read-1m", io+" data", ""))
		}
		add(data, "", reads...)
		add(data, "", timed("random-read-"+size.name, io+" -random data", ""))
		add(data, emptyProject, timed("write-"+size.name, io+" -write data", "cksum data"))
		add(data, copyProject, timed("random-write-"+size.name, io+" -write -random data", "cksum data"))
	}
	return all
}

const (
	goSettings = "export GOENV=off GOFLAGS=-buildvcs=false GOPROXY=off GOTOOLCHAIN=local CGO_ENABLED=0\n"
	goBuild    = "go build -o bin/ ./cmd/tomljson ./cmd/jsontoml ./cmd/tomll\n"
	goTest     = "go test . ./unstable ./cmd/tomljson | cut -f 1,2\n"
	tsc        = `node_modules/.bin/tsc --outDir out --declaration --strict --skipLibCheck --target es2018 ` +
		`--lib es2018,dom --moduleResolution node --types node src/index.ts`
	npmQuiet = " --offline --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error >&2"
	convert  = `echo 'answer = 42' | a/bin/tomljson 2>&1`
)

func buildScenarios(scale float64) []scenario {
	in := func(dir string) string { return goSettings + `export GOCACHE=$CACHE; cd ` + dir + "\n" }
	const (
		withCache = copyProject + ` && cp -al "$INPUT/cache/." "$CACHE"`
		// The edit shows in the program's output, so a stale build fails the check.
		edit  = `sed -i '$a func init() { println("edited") }' a/errors.go`
		npmCI = `npm ci --cache "$CACHE"` + npmQuiet
	)
	return []scenario{
		{input: goProject, targets: pair, stage: withCache, steps: []step{
			timed("go-build", in("a")+goBuild, convert),
			timed("go-test", in("a")+goTest, ""),
			timed("", edit, "tail -n 1 a/errors.go"),
			timed("go-build-incremental", in("a")+goBuild, convert),
			timed("go-test-incremental", in("a")+goTest, ""),
		}},
		{input: goProject, targets: pair, stage: withCache, steps: []step{
			{name: "go-build-two-sessions", scripts: []string{in("a") + goBuild, in("b") + goBuild}, check: convert + " | b/bin/jsontoml"},
			{name: "go-test-two-sessions", scripts: []string{in("a") + goTest, in("b") + goTest}},
		}},
		{input: nodeProject, targets: pair, steps: []step{timed("tsc", tsc, contents("out"))},
			stage: `tar -C "$INPUT/tree" -cf - .git .gitignore package.json package-lock.json src ` +
				`node_modules/{.bin,@types,typescript,undici-types} | tar -xf - && ` + gitStatus},
		{input: nodeProject, targets: few, steps: []step{timed("npm-ci", npmCI, contents("node_modules"))},
			stage: `git clone -q "$INPUT/tree" . && cp -al "$INPUT/cache/." "$CACHE"`},
		{input: branchedTree(scale), targets: few, stage: copyProject, steps: []step{
			timed("", gitStatus, ""),
			timed("git-switch", "git switch -q other", gitStatus+" && git diff --shortstat main"),
		}},
	}
}

// cacheScenarios time a build's second run. The first fills the cache in the
// home, by a copy that stands for its downloads. Under guardfs that goes to the
// kept set, without which the second run fails.
func cacheScenarios() []scenario {
	again := func(name string, in input, cache, build, check string) scenario {
		fill := `mkdir -p ` + cache + ` && cp -a "$INPUT/cache/." ` + cache + "\n"
		return scenario{input: in, targets: []target{disk, realCaches, guardfs}, fixedTargets: true, stage: `git clone -q "$INPUT/tree" . && mkdir ~/.cache ~/.npm ~/.cargo`, steps: []step{
			timed("", fill+build, check),
			timed(name, `test -n "$(ls `+cache+`)"`+"\n"+build, check),
		}}
	}
	return []scenario{
		again("go-build-again", goProject, "~/.cache/go-build", goSettings+"cd a\n"+goBuild, convert),
		again("npm-build-again", typeScriptProject, "~/.npm", "npm ci"+npmQuiet+"\n"+tsc, contents("out")),
		again("cargo-build-again", cargoProject, "~/.cargo", "cargo build -q --offline", "target/debug/app"),
	}
}

func startScenarios(scale float64) []scenario {
	tree := sourceTree(scale)
	sandboxes := []target{disk, bubblewrap, twoRepos, guardfs}
	return []scenario{
		{input: tree, targets: sandboxes, fixedTargets: true, steps: []step{{name: "start", kind: warmStart}}},
		{input: tree, targets: sandboxes, fixedTargets: true, steps: []step{{name: "cold-start", kind: coldStart}}},
		{input: tree, targets: allTargets, steps: []step{timed("", walk, ""), {name: "idle", kind: idle}}},
	}
}
