package main

import (
	"fmt"
	"slices"
)

// operation is a row of the commands suite. It does the same job on both
// workspaces, unless its name says "all". In its texts, $N is a number that no
// other timing has, $MOUNT is an empty directory, and $FILES, $OBSERVED and
// $ENTRIES are the workspace's size. It changes no file outside work/.
type operation struct {
	name string
	// before and after are untimed scripts, which run outside any session.
	before, after string
	action        action
	// want is a regular expression for the action's output, followed by after's.
	want string
	// once is for what a second timing would not meet again.
	once bool
}

// generatedTree has a hundred files in each directory. One has the word "needle".
func generatedTree(files int) input {
	return newInput(fmt.Sprint("generated-", files), fmt.Sprintf(`
seq 0 100 %[1]d | awk '{ printf "tree/src/m%%d/p%%d\n", $1 / 5000, $1 / 100 }' | xargs mkdir -p
seq 0 %[1]d | awk '{ f = sprintf("tree/src/m%%d/p%%d/f%%d.go", $1 / 5000, $1 / 100, $1); print "package p // " $1 > f; close(f) }'
echo needle >tree/src/needle.txt
# Straight into one pack, not into a file for each object.
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.bigFileThreshold GIT_CONFIG_VALUE_0=1
commit
`, files-1))
}

// size describes a workspace of the commands suite.
type size struct{ files, observed, entries int }

func sizes(scale float64) [2]size {
	return [2]size{{100, 25, 150}, {scaled(200_000, scale), scaled(50_000, scale), 150 * scaled(660, scale)}}
}

const (
	// ageWorkspace has a daemon see every file, the session "agent" observe
	// many, and fifty sessions each make, overwrite and remove files.
	ageWorkspace = `
mkdir work
guardfs run -- find src -name '*.go' -size +0 | wc -l | grep -qx $FILES
git ls-files '*.go' | sed -n "1,$OBSERVED p" | guardfs run --session agent -- xargs cat | wc -l | grep -qx $OBSERVED
for s in {1..50}; do
	guardfs run -- bash -ec 'for pass in 1 2; do for ((i = 0; i < $1; i++)); do echo $0 $pass $i >work/$0-$i; done; done; rm work/$0-*' old$s $(($ENTRIES / 150))
done`
	oneFile = "src/m0/p0/f0.go"
	// observed leaves work/$N as read by the agent, and changed as its own
	// session's only change.
	observed  = `echo old >work/$N; guardfs observe --session agent work/$N`
	changed   = `echo old >work/$N; guardfs run --session s$N -- sed -i s/old/new/ work/$N`
	refused   = `echo old >work/$N; guardfs run -- sh -c '! true >work/$N'`
	linked    = `mkdir work/$N; echo old >work/$N/a; ln work/$N/a work/$N/b; guardfs observe --session agent work/$N/a`
	content   = `cat work/$N`
	made      = `guardfs run --session s$N -- sh -c 'echo new >work/$N'`
	committed = `git show --format= HEAD`
	// inDraft leaves the draft d$N with one edit, and dropped discards it.
	inDraft  = `echo old >work/$N; guardfs run --draft d$N -- sed -i s/old/new/ work/$N`
	dropped  = `guardfs draft discard d$N`
	noDrafts = `guardfs draft list --json`
	isHeld   = `mkdir work/$N; guardfs run -- sh -c "echo new >work/$N/.envrc"`
	stopped  = `; guardfs unmount`
	noDaemon = `! guardfs status 2>&1`
	patch    = `(?m)^-old\n\+new$`
)

// operations are timed in order. Those that stop the daemon come last.
func operations() []operation {
	return slices.Concat(commandOperations, endpointOperations, toolOperations, coldOperations)
}

var commandOperations = []operation{
	{name: "run", action: cli("run", "--", "echo", "ran"), want: `^ran\n$`},
	{name: "run --session", action: cli("run", "--session", "agent", "--", "echo", "ran"), want: `^ran\n$`},
	{name: "run (one edit)", before: `echo old >work/$N`, action: cli("run", "--", "sed", "-i", "s/old/new/", "work/$N"), after: content, want: `^new\n$`},
	{name: "run (first write to a hard link)", before: linked,
		action: cli("run", "--session", "agent", "--", "sh", "-c", "echo new >work/$N/a"), after: `cat work/$N/b`, want: `^new\n$`},
	{name: "status", action: cli("status"), want: `agent: .* observed`},
	{name: "stat", action: cli("stat", oneFile), want: `current +agent`},
	{name: "observe", before: `echo old >work/$N`, action: cli("observe", "--session", "agent", "work/$N"), after: `guardfs stat work/$N`, want: `current +agent`},
	{name: "why", before: refused, action: cli("why"), want: `FS_NOT_OBSERVED: work/$N `},
	{name: "why PATH", action: cli("why", oneFile), want: `is refused: FS_NOT_OBSERVED`},
	{name: "log (all)", action: counted(cli("log"), "work/old"), want: `^$ENTRIES$`},
	{name: "log PATH", before: changed, action: cli("log", "work/$N"), want: `s$N +sed +replace +work/$N `},
	{name: "log --session", before: changed, action: cli("log", "--session", "s$N"), want: `s$N +sed +replace +work/$N `},
	{name: "diff", before: changed, action: cli("diff"), want: `b/work/$N\n.*\n` + patch},
	{name: "diff PATH", before: changed, action: cli("diff", "work/$N"), want: patch},
	{name: "diff PATH (in a run)", before: observed + `; echo new >work/$N`,
		action: cli("run", "--session", "agent", "--", "guardfs", "diff", "work/$N"), want: patch},
	{name: "undo", before: changed, action: cli("undo"), after: content, want: `^Put back 1 path .*\nold\n$`},
	{name: "restore", before: changed, action: cli("restore", "work/$N"), after: content, want: `^Put back 1 path .*\nold\n$`},
	{name: "restore (the oldest file)", before: `rm -f work/old1-0`, action: cli("restore", "work/old1-0"), after: `cat work/old1-0`, want: `\nold1 2 0\n$`, once: true},
	{name: "run --draft (a new one)", action: cli("run", "--draft", "d$N", "--", "echo", "ran"), after: dropped, want: `^ran\n$`},
	{name: "run --draft", before: inDraft, action: cli("run", "--draft", "d$N", "--", "cat", "work/$N"), after: dropped, want: `^new\n$`},
	{name: "draft list", before: inDraft, action: cli("draft", "list"), after: dropped, want: `^d$N: `},
	{name: "draft diff", before: inDraft, action: cli("draft", "diff", "d$N"), after: dropped, want: patch},
	{name: "draft apply", before: inDraft, action: cli("draft", "apply", "d$N"), after: content, want: `^Applied .* 1 path.*\nnew\n$`},
	{name: "draft apply (1000 new files)", before: `guardfs run --draft d$N -- sh -c 'mkdir work/$N; seq 1000 | split -l1 -a3 - work/$N/'`,
		action: cli("draft", "apply", "d$N"), after: `cat work/$N/* | tail -1; rm -r work/$N`, want: `1001 paths.*\n1000\n$`},
	{name: "draft update", before: inDraft + `; echo later >work/$N-later`, action: cli("draft", "update", "d$N"), after: dropped, want: `^Updated 1 path`},
	{name: "held list", before: isHeld, action: cli("held", "list"), after: `guardfs held discard >/dev/null`, want: `^create work/$N/.envrc`},
	{name: "held diff", before: isHeld, action: cli("held", "diff"), after: `guardfs held discard >/dev/null`, want: `\+new\n$`},
	{name: "held apply", before: isHeld, action: cli("held", "apply"), after: `cat work/$N/.envrc`, want: `Applied 1 .*\nnew\n$`},
	{name: "draft discard", before: inDraft, action: cli("draft", "discard", "d$N"), after: noDrafts, want: `^\[\]\n$`},
	{name: "hook (before and after a read)", before: `echo old >work/$N`, action: hookedRead, after: `guardfs stat work/$N`, want: `current +agent`},
	{name: "commit (all)", before: made, action: cli("commit", "--session", "s$N", "-m", "new"), after: committed, want: `b/work/$N\n.*\n\+new\n$`},
	{name: "run git add and commit (all)", before: made, after: committed, want: `b/work/$N\n.*\n\+new\n$`,
		action: cli("run", "--session", "s$N", "--", "sh", "-c", "git add work/$N && git commit -qm new")},
	{name: "run git commit -a (all)", before: made + `; git add work/$N`, after: committed, want: `b/work/$N\n.*\n\+new\n$`,
		action: cli("run", "--session", "s$N", "--", "git", "commit", "-qam", "new")},
	{name: "mcp", action: handshake, want: `^guardfs$`},
	{name: "policy", action: cli("policy"), want: `(?m)^\[history\]`},
	{name: "doctor", action: cli("doctor"), want: `(?i)fuse`},
	{name: "completion", action: cli("completion", "bash"), want: `__start_guardfs`},
}

var endpointOperations = []operation{
	{name: "GET status", action: request("GET", "status", ""), want: `"name":"agent"`},
	{name: "GET self", action: request("GET", "self", ""), want: `"run":false`},
	{name: "GET stat", action: request("GET", "stat/"+oneFile, ""), want: `"current":\["agent"\]`},
	{name: "GET why", action: request("GET", "why/"+oneFile+"?session=agent", ""), want: `"allowed":true`},
	{name: "GET versions (all)", action: counted(request("GET", "versions", ""), `"path":"src/`), want: `^$OBSERVED$`, once: true},
	{name: "GET sessions", action: request("GET", "sessions", ""), want: `"name":"agent"`},
	{name: "GET refusals", before: refused, action: request("GET", "refusals", ""), want: `"path":"work/$N"`},
	{name: "GET events", action: firstEvent(request("GET", "files/"+oneFile+"?session=agent", "")), want: `"kind":"observe".*` + oneFile},
	{name: "GET resolve", action: request("GET", "resolve/"+oneFile, ""), want: `"path":"` + oneFile},
	{name: "GET contains", action: request("GET", "contains/src?child="+oneFile, ""), want: `"contains":true`},
	{name: "GET info", action: request("GET", "info/"+oneFile, ""), want: `"size":15,`},
	{name: "GET list", action: counted(request("GET", "list/src/m0/p0", ""), `"name"`), want: `^100$`},
	{name: "GET files", action: request("GET", "files/"+oneFile+"?session=agent", ""), want: `^package p // 0\n$`},
	{name: "PUT files", before: observed, action: request("PUT", "files/work/$N?session=agent", "new"), after: content, want: `"update".*\nnew$`},
	{name: "PUT files (a hard link)", before: linked, action: request("PUT", "files/work/$N/a?session=agent", "new"), after: `cat work/$N/b`, want: `"update".*\nnew$`},
	{name: "PATCH files", before: observed, action: request("PATCH", "files/work/$N?session=agent", `{"old": "old", "new": "new"}`), after: content, want: `\nnew\n$`},
	{name: "DELETE scopes", action: following(request("GET", "files/"+oneFile+"?session=agent&scope=$N", ""), request("DELETE", "scopes/$N?session=agent", "")), want: `"dropped":true`},
	{name: "POST observe", before: `echo old >work/$N`, action: request("POST", "observe", `{"session": "agent", "paths": ["work/$N"]}`), want: `"current":\["agent"\]`},
	{name: "POST log", before: changed, action: request("POST", "log", `{"path": "work/$N"}`), want: `"action":"replace","path":"work/$N"`},
	{name: "POST diff", before: changed, action: request("POST", "diff", `{}`), want: `^\{"patch":"[^"]+"\}\n\{"end":true\}`},
	{name: "POST undo", before: changed, action: request("POST", "undo", `{}`), after: content, want: `\{"end":true\}\nold\n$`},
	{name: "POST restore", before: changed, action: request("POST", "restore", `{"path": "work/$N"}`), after: content, want: `\{"end":true\}\nold\n$`},
	{name: "PUT drafts", action: request("PUT", "drafts/d$N", ""), after: dropped, want: `"socket":"/`},
	{name: "GET drafts", before: inDraft, action: request("GET", "drafts", ""), after: dropped, want: `"name":"d$N"`},
	{name: "GET drafts (a diff)", before: inDraft, action: request("GET", "drafts/d$N", ""), after: dropped, want: `^\{"patch":`},
	{name: "POST drafts", before: inDraft, action: request("POST", "drafts/d$N", ""), after: content, want: `\{"end":true\}\nnew\n$`},
	{name: "DELETE drafts", before: inDraft, action: request("DELETE", "drafts/d$N", ""), after: noDrafts, want: `\n\[\]\n$`},
	{name: "POST runs", action: startRun, want: `^run-\d+$`},
}

var toolOperations = []operation{
	{name: "tool read", action: tool("read", `{"path": "`+oneFile+`"}`), want: `package p // 0`},
	{name: "tool read_image", before: `printf 'GIF89a\1\0\1\0\0\0\0;' >work/$N`, action: tool("read_image", `{"path": "work/$N"}`), want: `image/gif`},
	{name: "tool write", before: observed, action: tool("write", `{"path": "work/$N", "content": "new\n"}`), after: content, want: `(?s)` + patch + `.*new\n$`},
	{name: "tool edit", before: observed, action: tool("edit", `{"path": "work/$N", "old_string": "old", "new_string": "new"}`), after: content, want: `(?s)` + patch + `.*new\n$`},
	{name: "tool str_replace_editor", action: tool("str_replace_editor", `{"command": "view", "path": "src/m0/p0"}`), want: `f99\.go`},
	{name: "tool glob (one directory)", action: counted(tool("glob", `{"pattern": "src/m0/p0/*.go"}`), ".go"), want: `^100$`},
	{name: "tool glob (a wildcard above it)", action: counted(tool("glob", `{"pattern": "s*/m0/p0/*.go"}`), ".go"), want: `^100$`},
	{name: "tool glob (all)", action: tool("glob", `{"pattern": "**/needle.*"}`), want: `^src/needle.txt\n?$`},
	{name: "tool grep (one directory)", action: tool("grep", `{"pattern": "// 7$", "path": "src/m0/p0"}`), want: `^src/m0/p0/f7.go:1:package p // 7\n?$`},
	{name: "tool grep (one directory by glob)", action: tool("grep", `{"pattern": "// 7$", "glob": "src/m0/p0/*.go"}`), want: `^src/m0/p0/f7.go:1:package p // 7\n?$`},
	{name: "tool grep (all)", action: tool("grep", `{"pattern": "needle"}`), want: `^src/needle.txt:1:needle\n?$`, once: true},
}

var coldOperations = []operation{
	{name: "unmount (having seen all)", action: cli("unmount"), after: noDaemon, want: `no daemon is running`, once: true},
	{name: "POST stop", before: `guardfs run -- true`, action: request("POST", "stop", `{}`), want: `"stopped":true`},
	{name: "mount", before: `guardfs unmount`, action: cli("mount", ".", "$MOUNT"), after: `cat "$MOUNT/src/needle.txt"` + stopped, want: `needle\n`},
	{name: "run (no daemon)", before: `guardfs unmount`, action: cli("run", "--", "echo", "ran"), want: `^ran\n$`},
	{name: "run --session (no daemon)", before: `guardfs unmount`, action: cli("run", "--session", "agent", "--", "echo", "ran"), want: `^ran\n$`},
	{name: "run (one edit and no daemon)", before: `echo old >work/$N` + stopped, action: cli("run", "--", "sed", "-i", "s/old/new/", "work/$N"), after: content, want: `^new\n$`},
	{name: "log PATH (no daemon)", before: changed + stopped, action: cli("log", "work/$N"), want: `s$N +sed +replace +work/$N `},
	{name: "undo (no daemon)", before: changed + stopped, action: cli("undo"), after: content, want: `^Put back 1 path .*\nold\n$`},
}
