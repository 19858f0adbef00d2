package held

import (
	"fmt"
	"testing"

	"guardfs/tests/harness"
)

// player makes each call in the run's workspace and in a bare copy, and compares results and trees.
const player = `
import os, random, stat, sys
random.seed(%d)
names = [".envrc", ".mcp.json", ".vscode", ".claude", "commands", "settings.json", "pkg", "plain", "a.md"]
def path(): return "/".join(random.choices(names, k=random.choice([1, 1, 2, 2, 3])))
def write(p, mode, text):
    with open(p, mode) as f: f.write(text)
def read(p):
    with open(p) as f: return f.read()
def tree(top):
    found = {}
    for entry in os.scandir(top):
        mode = entry.stat(follow_symlinks=False).st_mode
        if entry.name != ".git":
            found[entry.name] = tree(entry.path) if entry.is_dir(follow_symlinks=False) else (mode & stat.S_IXUSR, read(entry.path))
    return found
def known(top, below=""):
    for name, inside in sorted(top.items()):
        yield below + name
        if isinstance(inside, dict): yield from known(inside, below + name + "/")
tops = [os.getcwd(), os.environ["TMPDIR"] + "/bare"]
for step in range(%d):
    there = list(known(tree(tops[1]))) or ["plain"]
    p, q = (random.choice([path(), random.choice(there), random.choice(there) + "/" + random.choice(names)]) for _ in range(2))
    text = random.choice(["env\n", "held %%d\n" %% step])
    name, call = random.choice([
        ("write", lambda: write(p, "w", text)), ("append", lambda: write(p, "a", text)), ("mkdir", lambda: os.mkdir(p)), ("mkdir", lambda: os.mkdir(p)),
        ("unlink", lambda: os.unlink(p)), ("rmdir", lambda: os.rmdir(p)), ("rename", lambda: os.rename(p, q)), ("rename", lambda: os.rename(p, q)),
        ("chmod", lambda: os.chmod(p, 0o755)), ("truncate", lambda: os.truncate(p, 2))])
    results = []
    for top in tops:
        os.chdir(top)
        try: call(); errno = 0
        except OSError as e: errno = e.errno
        results.append((errno, tree(".")))
    if results[0] != results[1]:
        sys.exit("step %%d, %%s %%s %%s:\n%%s\n%%s" %% (step, name, p, q, *results))
`

// onlooker fails if it ever reads held content at a protected path, or lists a name there that is not real.
const onlooker = `
import os, sys
while not os.path.exists(os.environ["TMPDIR"] + "/done"):
    if ".mcp.json" in os.listdir("."): sys.exit("it lists .mcp.json")
    if os.path.lexists(".mcp.json"): sys.exit("it finds .mcp.json")
    for file in [".envrc", ".vscode/settings.json", ".claude/commands/a.md"]:
        with open(file) as f:
            if "held" in f.read(): sys.exit("it reads the held " + file)
`

func TestRandomChangesMatchTheBareDisk(t *testing.T) {
	first, rounds, steps := harness.Setting(t, "GUARDFS_TEST_SEED", 1), 2, 300
	if harness.Long() {
		rounds = 40
	}
	seeds := map[string]int{}
	for seed := range harness.Setting(t, "GUARDFS_TEST_ROUNDS", rounds) {
		seeds[fmt.Sprint(first+seed)] = first + seed
	}
	harness.Each(t, seeds, func(w *harness.World, n int) {
		seed(w)
		w.Sh(`cp -a . "$TMPDIR/bare"`).OK()
		s, other := w.Session("--gate", "off"), w.Session(otherRights...)
		other.Begin("python3 -c " + harness.Quote(onlooker))
		succeeds(w, s.Sh("python3 -c "+harness.Quote(fmt.Sprintf(player, n, steps))))
		w.Sh(`touch "$TMPDIR/done"`).OK()
		other.Finish().OK()
		w.Guardfs("held", "apply").OK()
		holds(w)
		w.Sh(tree).Prints(w.Sh(`cd "$TMPDIR/bare"; ` + tree).OK().Stdout)
	})
}
