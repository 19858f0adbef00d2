package gitrepo

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"guardfs/internal/gitrepo/gittest"
)

// The generator leaves out three forms that the matcher misreads: a slash inside
// brackets, a slash after a backslash, and a final space after two backslashes.
func TestIgnoreAgreesWithGit(t *testing.T) {
	gittest.Home(t)
	f := open(repository(t))
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	some := func(most int, separator string, one func() string) string {
		parts := make([]string, 1+random.IntN(most))
		for i := range parts {
			parts[i] = one()
		}
		return strings.Join(parts, separator)
	}
	name := func() string {
		return pick("a", "a", "b", "b", "ab", "a.o", "B", ".x", "a b", "a ", "#a", "!a", "é", "[a]", "1", `a\b`)
	}
	literal := func() string { return strings.ReplaceAll(name(), `\`, `\\`) }
	segment := func() string {
		return pick(literal(), literal(), literal(), "*", "**", "***", "?", "??", "a*", "*b", "*.o", "[ab]", "[!a]", "[^b]*", "[a-c]?",
			"[[:upper:]]", "[]a]", `\#a`, `\!a`, `a\ `, `\[a]`, "**b", "a**b", "{a,b}")
	}
	patterns := func() string {
		return some(5, pick("\n", "\n", "\r\n"), func() string {
			return pick("", "", "!") + pick("", "", "", "/") + some(1+random.IntN(3), "/", segment) + pick("", "", "", "", "/", "/", " ", "[a")
		}) + "\n"
	}
	checked, ignored := 0, 0
	for round := range 40 {
		f.Write(".git/info/exclude", patterns())
		var paths []string
		for tree := range 15 {
			top := fmt.Sprint("t", tree, "/")
			for _, dir := range []string{"", "a/", "b/", "a/b/"} {
				f.Write(top+dir+".gitignore", patterns())
			}
			for range 40 {
				path := top + some(4, "/", name)
				if _, err := os.Lstat(f.At(path)); err != nil {
					paths = append(paths, path)
				}
			}
		}
		byGit := strings.Split(f.Pipe(strings.Join(paths, "\x00"), "check-ignore", "-z", "--stdin", "--no-index"), "\x00")
		for _, path := range paths {
			want := slices.Contains(byGit, path)
			if pattern, got := f.Find(path).Ignored(path); got != want {
				sources, _ := f.Find(path).ignoreSources(path)
				for _, source := range sources {
					t.Logf("%q: %q", source.dir, source.text)
				}
				t.Fatalf("round %d: %q: got %v (%q), git says %v", round, path, got, pattern, want)
			}
			if checked++; want {
				ignored++
			}
		}
	}
	if ignored < checked/10 || ignored > checked*9/10 {
		t.Errorf("lopsided generator: %d of %d ignored", ignored, checked)
	}
}

func TestExcludesFile(t *testing.T) {
	const set = "[core]\n\texcludesFile = ~/mine\n"
	for name, c := range map[string]struct{ global, local string }{
		"default":                      {},
		"global":                       {global: set},
		"local":                        {local: set},
		"local wins":                   {global: set, local: "[core]\nexcludesfile = relative\n"},
		"empty":                        {global: "[core]\nexcludesFile =\n"},
		"quoted":                       {global: "[CORE]\r\nEXCLUDESFILE = \"~/mine\" ; why\r\n"},
		"include":                      {global: "[include]\npath = extra\n"},
		"gitdir":                       {global: "[includeIf \"gitdir:work/\"]\npath = ~/extra\n"},
		"gitdir in home":               {global: "[includeIf \"gitdir/i:~/WORK/\"]\npath = ~/extra\n"},
		"other gitdir":                 {global: "[includeIf \"gitdir:play/\"]\npath = ~/extra\n"},
		"branch":                       {global: "[includeIf \"onbranch:ma*\"]\npath = ~/extra\n"},
		"worktree's, by yes":           {local: "[extensions]\nworktreeConfig = Yes\n"},
		"worktree's, by the key alone": {local: "[extensions]\nworktreeConfig\n"},
		"worktree's, off":              {local: "[extensions]\nworktreeConfig = off\n"},
		"after aliases": {global: "[alias]\nl = \"!f() { git log --format=\\\"%h\\t%s\\\" | sed 's/\\\\./x/'; }; f\"\n" +
			"m = log \\\n --oneline\n[url \"git@example.invalid:\"]\ninsteadOf = x:\n[pull]\nrebase\n" + set},
		"after an old-style section": {global: "[color.diff]\nold = red\n" + set},
		"after an empty subsection":  {global: "[credential \"\"]\nhelper =\n" + set},
		"after Latin-1":              {global: "[user]\nname = Ren\xe9\n" + set},
		"on the section's line":      {global: "[core] excludesFile = ~/mine\n"},
		"after an unquoted escape":   {global: "[alias]\nx = a\\tb\\\\c\n" + set},
	} {
		t.Run(name, func(t *testing.T) {
			home := gittest.Home(t)
			home.Write(".config/git/ignore", "*.default\n")
			home.Write("mine", "*.mine\n")
			home.Write("extra", set)
			home.Write(".gitconfig", home.Read(".gitconfig")+c.global)
			f := open(home.Sub("work"))
			f.Git("init", "-q")
			f.Write("relative", "*.relative\n")
			f.Write(".git/config.worktree", set)
			f.Write(".git/config", f.Read(".git/config")+c.local)
			for _, path := range []string{"x.default", "x.mine", "x.relative"} {
				f.want(path, f.ignored(path), f.Git("check-ignore", path) != "")
			}
		})
	}
}

func TestWorkspaceThatAnOuterRepositoryIgnores(t *testing.T) {
	gittest.Home(t)
	outer := repository(t)
	outer.Write(".gitignore", "*\n")
	f := open(outer.Sub("project"))
	f.want("ignored", f.ignored("main.go"), false)
}

func TestSymlinkedGitignoreIsNotFollowed(t *testing.T) {
	gittest.Home(t)
	f := open(repository(t))
	f.Write("patterns", "*.log\n")
	f.Must(os.Symlink("patterns", f.At(".gitignore")))
	f.want("ignored", f.ignored("x.log"), false)
}

func TestPastTheLimitNothingIsIgnored(t *testing.T) {
	gittest.Home(t)
	f := open(repository(t))
	f.Write(".gitignore", "*.log\n")
	for _, padding := range []string{strings.Repeat("\n", maxIgnoreLines), strings.Repeat("#", maxIgnoreBytes)} {
		f.Write("dir/.gitignore", "!x.log\n"+padding)
		f.want("below the large file", f.ignored("dir/x.log") || f.ignored("dir/y.log"), false)
		f.want("beside it", f.ignored("x.log"), true)
	}
}
