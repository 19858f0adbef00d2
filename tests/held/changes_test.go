package held

import (
	"testing"

	"guardfs/tests/harness"
)

type change struct {
	script string
	held   []string
	// real is what it does to the real directory at once.
	real string
}

var changes = map[string]change{
	"overwrite":          {script: `cat .envrc; echo new > .envrc`, held: []string{"change .envrc"}},
	"append":             {script: `cat .envrc; echo more >> .envrc; echo again >> .envrc`, held: []string{"change .envrc"}},
	"create":             {script: `echo '{}' > .mcp.json`, held: []string{"create .mcp.json"}},
	"sed":                {script: `sed -i s/settings/other/ .vscode/settings.json`, held: []string{"change .vscode/settings.json"}},
	"sed in a directory": {script: `sed -i s/a/z/ .claude/commands/a.md`, held: []string{"change .claude/commands/a.md"}},
	"truncate":           {script: `cat .envrc; python3 -c 'import os; os.truncate(".envrc", 1)'`, held: []string{"change .envrc"}},
	"mapping": {script: `cat .envrc; python3 -c 'import mmap; f = open(".envrc", "r+b"); f.read(); m = mmap.mmap(f.fileno(), 0); m[:1] = b"E"; m.close()'`,
		held: []string{"change .envrc"}},
	// Vim gives up if the file that it has opened is not the one that it has looked at.
	"the same inode": {script: `cat .envrc; before=$(stat -c %i .envrc); echo new > .envrc; test $before = $(stat -c %i .envrc)
		python3 -c 'import os; assert all(e.inode() == os.lstat(e).st_ino for e in os.scandir())'`, held: []string{"change .envrc"}},
	"rename keeps the time":    {script: `echo x > t; touch -d @86400 t; mv t .mcp.json; mv .mcp.json u; mv u .exrc; stat -c %Y .exrc`, held: []string{"create .exrc"}},
	"copy":                     {script: `cp main.txt .mcp.json; cp .mcp.json out.txt`, held: []string{"create .mcp.json"}, real: `cp main.txt out.txt`},
	"chmod":                    {script: `chmod +x .envrc && ./.envrc > /dev/null; chmod 600 .vscode/settings.json`, held: []string{"change .envrc", "change .vscode/settings.json"}},
	"fchmod":                   {script: `python3 -c 'import os; os.fchmod(os.open(".envrc", os.O_RDONLY), 0o700); assert os.access(".envrc", os.X_OK)'`, held: []string{"change .envrc"}},
	"remove":                   {script: `rm .envrc pkg/.envrc`, held: []string{"remove .envrc", "remove pkg/.envrc"}},
	"remove a tree":            {script: `rm -r .claude`, held: []string{"remove .claude/commands/a.md", "remove .claude/commands/deep/b.md"}},
	"remove a mixed directory": {script: `rm -r .vscode`, held: []string{"remove .vscode/settings.json"}, real: `rm .vscode/extensions.json`},
	"remove a nested project":  {script: `sed -i s/n/N/ pkg/.envrc; echo x > pkg/.mcp.json; rm -r pkg`, real: `rm -r pkg`},
	"remove and make again": {script: `rm -r .vscode; mkdir .vscode; echo t > .vscode/tasks.json; echo e > .vscode/extensions.json`,
		held: []string{"remove .vscode/settings.json", "create .vscode/tasks.json"}, real: `echo e > .vscode/extensions.json`},
	"new directories": {script: `mkdir -p .claude/hooks/x && cd .claude/hooks/x && echo h > h.sh && ls && cat h.sh`, held: []string{"create .claude/hooks/x/h.sh"}},
	"rename away":     {script: `mv .envrc old.txt && echo more >> old.txt`, held: []string{"remove .envrc"}, real: `printf 'env\nmore\n' > old.txt`},
	"rename to":       {script: `mv main.txt .mcp.json && echo more >> .mcp.json`, held: []string{"create .mcp.json"}, real: `rm main.txt`},
	"rename between":  {script: `mv .envrc .mcp.json`, held: []string{"remove .envrc", "create .mcp.json"}},
	"rename a directory to": {script: `mkdir -p t/u; echo x > t/u/x; python3 -c 'import os; os.rename("t", ".claude/hooks"); open(".claude/hooks/y", "w").write("y")'`,
		held: []string{"create .claude/hooks/u/x", "create .claude/hooks/y"}},
	"rename a directory away": {script: `python3 -c 'import os; os.rename(".vscode", "old"); open("old/y", "w").write("y\n")'`,
		held: []string{"remove .vscode/settings.json"}, real: `cp -r .vscode old; rm .vscode/extensions.json; echo y > old/y`},
	"rename a directory above": {script: `echo x > pkg/.mcp.json; mv pkg lib`, held: []string{"create lib/.mcp.json"}, real: `mv pkg lib`},
	"symlink":                  {script: `ln -s main.txt .mcp.json; mkdir agents; ln -s agents .codex`, held: []string{"create .codex", "create .mcp.json"}, real: `mkdir agents`},
	"file for a directory": {script: `rm -r .claude/commands; echo f > .claude/commands`,
		held: []string{"change .claude/commands", "remove .claude/commands/a.md", "remove .claude/commands/deep/b.md"}},
	"directory for a file": {script: `rm .envrc; mkdir .envrc; echo f > .envrc/f`, held: []string{"change .envrc", "create .envrc/f"}},
	"odd name":             {script: `echo x > "$(printf '.claude/commands/\033[31m\377')"`, held: []string{"create .claude/commands/\x1b[31m\xff"}},

	"the same bytes":     {script: `cat .envrc; echo env > .envrc; rm .vscode/settings.json; echo settings > .vscode/settings.json; touch .envrc`},
	"there and back":     {script: `cat .envrc; echo new > .envrc; echo env > .envrc; mv .envrc x; mv x .envrc; chmod +x .envrc; chmod -x .envrc`},
	"empty placeholders": {script: `: > .mcp.json; mkdir .claude/hooks; ls -A . .claude; rm .mcp.json; rmdir .claude/hooks`},
}

// Each change is also made in a bare copy, which says what the run must see and what an apply must give.
func TestEachKindOfChangeIsHeld(t *testing.T) {
	harness.Each(t, changes, func(w *harness.World, c change) {
		seed(w)
		w.Sh(`cp -a . "$TMPDIR/bare"; cp -a . "$TMPDIR/real"`).OK()
		printed := w.Sh(`cd "$TMPDIR/bare"; ` + c.script).OK().Stdout
		want := w.Sh(`cd "$TMPDIR/bare"; ` + tree).OK().Stdout
		actual := w.Sh(`cd "$TMPDIR/real"; ` + c.real + "\n" + tree).OK().Stdout

		writer, other := w.Session(), w.Session(otherRights...)
		other.Sh(tree).OK() // the kernel has cached it all
		if got := succeeds(w, writer.Sh(c.script)); got.Stdout != printed || c.held != nil && len(got.Notices()) == 0 {
			w.Fatalf("want %q, and a line that says what is held, from: %s", printed, got)
		}
		for range 2 {
			writer.Sh(tree).Prints(want)
			other.Sh(tree).Prints(actual)
		}
		w.Sh(tree).Prints(actual)
		holds(w, c.held...)
		if later := succeeds(w, w.Guardfs("run", "--", "sh", "-c", tree)); later.Stdout != want || (len(later.Notices()) == 1) != (c.held != nil) {
			w.Fatalf("want %q, and a last line if anything is held, from: %s", want, later)
		}

		w.Guardfs("held", "apply").OK()
		holds(w)
		w.Sh(tree).Prints(want)
		writer.Sh(tree).Prints(want)
		other.Sh(tree).Prints(want)
	})
}

func TestDiscardBringsTheRealTreeBack(t *testing.T) {
	some := map[string]change{}
	for _, name := range []string{"overwrite", "remove a tree", "remove and make again", "new directories", "file for a directory", "directory for a file"} {
		some[name] = changes[name]
	}
	harness.Each(t, some, func(w *harness.World, c change) {
		seed(w)
		writer := w.Session()
		succeeds(w, writer.Sh(c.script))
		writer.Sh(tree).OK()
		actual := w.Sh(tree).OK().Stdout
		for _, one := range list(w) {
			if one.Type != "directory" && len(list(w)) > 0 {
				w.Guardfs("held", "discard", string(one.Path)).OK()
			}
		}
		holds(w)
		writer.Sh(tree).Prints(actual)
		w.Sh(tree).Prints(actual)
	})
}
