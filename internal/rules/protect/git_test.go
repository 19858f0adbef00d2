package protect

import (
	"strings"
	"testing"
)

type content struct{ file, old, text string }

func judge(t *testing.T, kind Kind, allowed bool, cases []content) {
	t.Helper()
	r := defaults(t)
	r.CommonDir = "/main/.git"
	for _, c := range cases {
		if objection := r.Objection(kind, c.file, []byte(c.old), []byte(c.text)); (objection == "") != allowed {
			t.Errorf("%s with %.80q: the objection is %q", c.file, c.text, objection)
		}
	}
}

func TestConfig(t *testing.T) {
	const own, module, alias = ".git/config", ".git/modules/s/config", "[alias]\nst = status\n"
	judge(t, Config, true, []content{
		{own, "", "[core]\nbare = false\n[remote \"origin\"]\nurl = ../r\n[branch \"a/b\"]\nremote = origin\n"},
		{own, "", "[core]\n# hooksPath = x\n"},
		{own, alias, alias + "[user]\nname = A\n"},
		{own, "", "[submodule \"s\"]\nupdate = rebase\n"},
		{module, "", "[core]\nworktree = ../../../s\n"},
	})
	judge(t, Config, false, []content{
		{own, "", "[CORE]HooksPath=x"},
		{own, "", "\ufeff[core]\r\nfsmonitor\r\n"},
		{own, "", "[core]\n# comment \\\nfsmonitor = x\n"},
		{own, alias, "[alias]\nst = !x\n"},
		{own, "", "[filter \"a/b\"]\nclean = x\n"},
		{own, "", "[diff.a]\ntextconv = x\n"},
		{own, "", "[includeIf \"gitdir:/\"]\npath = x\n"},
		{own, "", "[remote \"a\"]\nurl = ex\\\nt::x\n"},
		{own, "", "[submodule \"s\"]\nupdate = \r!x\n"},
		{own, "", "[core]\nbare = false\x00\n"},
		{own, "", strings.Repeat("\n", MaxContent+1)},
		{own, "", "[core]\nworktree = ../link\n"},
		{module, "", "[core]\nworktree = /home\n"},
		{module, "", "[core]\nworktree = ../../hooks\n"},
	})
}

func TestPointers(t *testing.T) {
	judge(t, Pointer, true, []content{
		{"s/.git", "", ""},
		{"s/.git", "", "gitdir: ../.git/modules/s\n"},
		{"libs/tooling/.git", "", "gitdir: ../../.git/modules/libs/tooling\n"},
		{"w/.git", "", "gitdir: /ws/.git/worktrees/w\n"},
		{"w/.git", "", "gitdir: /main/.git/worktrees/w\n"},
		{".git/worktrees/w/commondir", "", "../..\n"},
		{".git/worktrees/dropped/entry/commondir", "", "../..\n"},
	})
	judge(t, Pointer, false, []content{
		{"s/.git", "", "gitdir: /tmp/r/.git\n"},
		{"s/.git", "", "gitdir: ../other\n"},
		{"s/.git", "", "gitdir: ../link/../.git/modules/s\n"},
		{".git/commondir", "", "../..\n"},
		{".git/worktrees/a/b/c/commondir", "", "../..\n"},
		{".git/worktrees/w/commondir", "", "/tmp/r\n"},
	})
}

func TestPointersThatLeaveTheWorkspace(t *testing.T) {
	for _, c := range []struct {
		target, writable string
		allowed          bool
	}{
		{"../../.git/modules/a/s", "/tmp", true},
		{"../../.git/modules/a/s", "/src", false},
		{"../../.git/modules/a/s", "/run", false},
		{"../../.git/objects/s", "/tmp", false},
		{"../../other/.git/modules/s", "/tmp", false},
		{"/run/mnt/.git/worktrees/s", "/tmp", true},
		{"/run/mnt/.git/worktrees/s", "/run", false},
		{"/run/mnt/other", "/tmp", false},
		{"/main/.git/modules/s", "/main/.git/objects", true},
		{"/main/.git/objects/s", "/main/.git/objects", false},
		{"/main/.git/worktrees/ws/modules/s", "/main/.git/worktrees/ws", false},
		{"/main/.git/worktrees/s", "/main", true},
	} {
		r := defaults(t)
		r.workspace, r.Mountpoint, r.CommonDir, r.Writable = "/src/ws", "/run/mnt", "/main/.git", []string{c.writable}
		if objection := r.Objection(Pointer, "s/.git", nil, []byte("gitdir: "+c.target)); (objection == "") != c.allowed {
			t.Errorf("%+v: the objection is %q", c, objection)
		}
	}
}

func TestMayBeSymlink(t *testing.T) {
	if !MayBeSymlink("link", "/tmp") || !MayBeSymlink(".git/modules/s/tabcdef", "testing") || MayBeSymlink("a/.git/modules/s", "/tmp") {
		t.Error("in a git directory, only git's own test may be a symlink")
	}
}
