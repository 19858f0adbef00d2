package command

import (
	"fmt"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	type want struct {
		action       Action
		scope        Scope
		paths, keeps string
		extends      bool
	}
	for args, w := range map[string]want{
		"status -s":                      {},
		"-C sub -c a=b add -A":           {action: Adds, scope: Unstaged | Untracked},
		"add -u src":                     {action: Adds, scope: Unstaged, paths: "src"},
		"add -n .":                       {action: Careful, paths: "."},
		"commit -qam -a":                 {action: Commits, scope: Unstaged, extends: true},
		"commit -m -a":                   {action: Commits, scope: Staged, extends: true},
		"commit -uall -Sa --allow-empty": {action: Commits, scope: Staged, extends: true},
		"commit --message x f -- g":      {action: Commits, scope: Unstaged, paths: "f g", extends: true},
		"commit --amen --only":           {action: Commits, keeps: "HEAD^", extends: true},
		"commit --dry-run -a":            {action: Careful},
		"stash":                          {action: Stashes, scope: Staged | Unstaged},
		"stash save -u my words":         {action: Stashes, scope: Staged | Unstaged | Untracked},
		"stash push -m x -- pop":         {action: Stashes, scope: Staged | Unstaged, paths: "pop"},
		"reset --hard HEAD~2":            {action: Resets, scope: Staged | Unstaged, keeps: "HEAD~2", extends: true},
		"reset HEAD f":                   {action: Careful, paths: "HEAD f"},
		"switch --force-create x":        {action: Careful, keeps: "HEAD"},
		"checkout -B x HEAD~1":           {action: Careful, keeps: "HEAD~1"},
		"commit -a --edit":               {action: Commits, scope: Unstaged, extends: true},
		"merge --continue":               {action: Commits, scope: Staged},
		"cherry-pick -Xtheirs x":         {action: Careful, paths: "x", extends: true},
		"mv -f a b":                      {action: Discards, paths: "a b"},
		"switch -f x":                    {action: Resets, scope: Staged | Unstaged},
		"checkout -f -- .":               {action: Discards, paths: "."},
		"checkout -b x main":             {action: Careful},
		"clean -fd -e x":                 {action: Discards},
		"rebase --onto a b":              {action: Careful, paths: "b", keeps: "b", extends: true},
		"rebase --abort":                 {action: SetsAside},
	} {
		c := Parse(strings.Fields(args), func(string) string { return "" })
		if got := (want{c.Action, c.Scope, strings.Join(c.Paths, " "), c.Keeps, c.Extends}); got != w {
			t.Errorf("git %s: got %+v, want %+v", args, got, w)
		}
	}
}

func TestPathspec(t *testing.T) {
	files := strings.Fields("a.go b.md sub/c.go sub/deep/D.go subway sub/[x]")
	for paths, want := range map[string]string{
		".":                   "sub/c.go sub/deep/D.go sub/[x]",
		"*.go":                "sub/c.go sub/deep/D.go",
		":(glob)*.go":         "sub/c.go",
		":(glob,top)**/*.g?":  "a.go sub/c.go sub/deep/D.go",
		":/ :!deep :^[x]":     "a.go b.md sub/c.go subway",
		":(icase)deep/d.go":   "sub/deep/D.go",
		"../[!a].* /w/subway": "b.md subway",
		"deep/":               "sub/deep/D.go",
	} {
		spec, got := Compile(strings.Fields(paths), false, "/w", "/w/sub"), []string{}
		for _, file := range files {
			if spec.Matches(file) {
				got = append(got, file)
			}
		}
		if fmt.Sprint(got) != "["+want+"]" {
			t.Errorf("%s matches %v, want %s", paths, got, want)
		}
	}
}
