package drafts

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

func TestDraftsInMemorySeeNeitherEachOtherNorTouchTheDisk(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "real\n")
		w.Write("dir/g", "real\n")
		w.Commit()
		plain := w.Session()
		leftAlone(w, func() {
			a, b := w.Session("--draft", "a", "--in-memory"), w.Session("--draft", "b")
			a.Sh("cat f; echo a > f; rm -r dir; echo secret-of-a > new; git add -A; git commit -qm a").Prints("real\n")
			b.Sh("cat f dir/g; ls; git log --oneline | wc -l").Prints("real\nreal\ndir\nf\n1\n")
			b.Sh(`echo b > "$WORKSPACE/f"`).OK()
			a.Sh("cat f").Prints("a\n")
			plain.Sh("cat f; ls").Prints("real\ndir\nf\n")
			a.End().Reminded("a").OK()
			in(w, "a", "cat f new").Prints("a\nsecret-of-a\n")
		})
		w.Guardfs("unmount").Fails()
		w.Sh(`! grep -r secret-of-a "$HOME" "$TMPDIR"`).OK()
	})
}

func TestStartingCopiesTheSourcesAlone(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("head -c 4M /dev/urandom > big; mkdir -p d node_modules; head -c 8M /dev/urandom > node_modules/m; cd d; seq 500 | xargs touch -d 2001-01-01; touch -d 2001-01-01 ../big").OK()
		w.Sh("git init -q; git add big d; git commit -qm one").OK()
		const times = "stat -c '%n %a %y' big d d/1 node_modules/m"
		// Git's index holds, so that git reads no file.
		in(w, "a", "git diff-files --quiet; "+times).Prints(w.Sh(times).OK().Stdout)
		w.Sh(`cd "$HOME"/.local/state/guardfs/drafts; find . -type f -links 1 -size +1M -printf '%f\n'`).Prints("big\n")
	})
}

func TestNoRunReachesADraftsStorage(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		in(w, "a", "echo drafted > f").OK()
		upper := strings.TrimSpace(w.Sh(`echo "$HOME"/.local/state/guardfs/drafts/*/a/upper`).OK().Stdout)
		w.Holds(upper+"/f", "drafted\n")
		for _, script := range []string{"cat " + upper + "/f", "echo x > " + upper + "/g"} {
			w.Session().Sh(script).Fails()
			in(w, "b", script).Fails()
		}
	})
}

func TestADraftOfAnEmptyDirectory(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		in(w, "a", "git init -q; echo 1 > f; git add f; git commit -qm first; sqlite3 db 'pragma journal_mode=wal; create table t(x); insert into t values(7)' > /dev/null").OK()
		w.Sh("ls -A").Prints("")
		apply(w, "a").OK()
		w.Sh("git fsck; git log --format=%s; sqlite3 db 'select * from t'").Prints("first\n7\n")
		w.Guardfs("undo").OK()
		w.Sh("ls -A").Prints("")
	})
}

func TestTheGateAndTheSocketWorkInADraft(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "old\n")
		w.Write("g", "old\n")
		leftAlone(w, func() {
			a, b := w.Session("--draft", "d"), w.Session("--draft", "d", "--session", "b")
			a.Sh("echo a > f").Refused(gate.NotObserved, "f")
			a.Sh("cat f").Prints("old\n")
			b.Sh("sed -i s/old/b/ f").OK()
			a.Sh("echo a > f").Refused(gate.StaleVersion, "f")
			a.Sh("guardfs diff f | tail -2").Prints("-old\n+b\n")
			a.Sh("env -u GUARDFS_SOCKET guardfs observe f > /dev/null; echo a > f").OK()
			a.Sh("mkdir -p .git/hooks; echo x > .git/hooks/pre-commit; rm -r .git").Says("pre-commit is protected, so its change is held")

			const curl = `curl -sf --unix-socket "$GUARDFS_SOCKET" `
			a.Sh(curl + "-X PUT -d blind http://guardfs/v1/files/g").Fails()
			a.Sh(curl + "http://guardfs/v1/files/g; " + curl + "-o /dev/null -X PUT -d put http://guardfs/v1/files/g; cat g").Prints("old\nput")
			a.Sh(curl + "-o /dev/null -X PUT -d made http://guardfs/v1/files/x/y; ls x").Prints("y\n")
			a.Sh("guardfs run -- cat f").Prints("a\n")
			a.Sh("guardfs log").Fails().Says("guardfs draft diff d")
			a.End()
			b.End()
		})
		apply(w, "d").OK()
		w.Sh("cat f g x/y").Prints("a\nputmade")
	})
}

func TestARunCannotSteerDrafts(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		in(w, "a", "echo a > f").OK()
		leftAlone(w, func() {
			for _, s := range []harness.Session{w.Session(), w.Session("--draft", "b")} {
				for _, command := range []string{"draft list", "draft diff a", "draft apply a", "draft apply b", "draft discard a", "unmount --force", "run --draft a -- true"} {
					s.Sh("guardfs " + command).Fails().Says("FS_SANDBOX_DENIED.*from outside")
				}
				s.Sh(`guardfs status --json | jq .drafts; ls "$XDG_RUNTIME_DIR/guardfs" | wc -l`).Prints("null\n1\n")
			}
			w.Sh("echo x > " + harness.Quote(string(list(w)[0].Mountpoint)) + "/f").FailsWith(syscall.EROFS)
		})
		w.Sh("cat " + harness.Quote(string(list(w)[0].Mountpoint)) + "/f").Prints("a\n")
	})
}

func TestFullAccessStaysInTheDraft(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		leftAlone(w, func() {
			in(w, "a", `echo a > "$WORKSPACE/f"; env -u GUARDFS_SOCKET guardfs run -- sh -c 'cat f > g'; cat g`, "--mode", "danger-full-access").Prints("a\n")
		})
	})
}

func TestWhatIsScratchShowsThroughAsItChanges(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("mkdir node_modules; cd node_modules; mkdir d gone redone; for f in edited saved removed held d/mine gone/f redone/f redone/mine; do echo old > $f; done; : > grown").OK()
		s := w.Session("--draft", "a")
		s.Eval("cd node_modules").OK()
		s.Sh("cat edited saved removed grown */* > /dev/null; ! test -e added; ! test -e d/added; echo mine | tee d/mine redone/mine > /dev/null").OK()
		s.Eval("exec 7< held").OK()
		w.Sh(`cd node_modules; echo newer > edited; echo grown > grown; for f in saved held; do echo new > t; mv t $f; done; rm -r removed gone redone
			mkdir redone; for f in added d/added redone/g; do echo new > $f; done`).OK()
		const want = "added:new d/added:new d/mine:mine edited:newer grown:grown redone/g:new redone/mine:mine saved:new"
		w.Eventually("the draft to follow", func() bool {
			return s.Sh("echo $(grep -r . --exclude=held | sort)").Stdout == want+"\n"
		})
		s.Eval("cat <&7; exec 7<&-").Prints("old\n")
		w.Eventually("the closed file to follow", func() bool { return s.Sh("cat held").Stdout == "new\n" })
		s.Sh("cp grown copy; cat copy; echo mine >> held").Prints("grown\n")
	})
}

// A copy into memory changes a file's stamp, and may change its inode number.
func TestOwnWorkNeverLooksLikeSomeoneElses(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("mkdir -p dir/sub; for f in touched opened chmodded moved linked formatted dir/a dir/sub/b; do echo old > $f; done; head -c 17M /dev/zero > big").OK()
		s := w.Session("--draft", "a")
		s.Sh(`touch touched; : <> opened; chmod +x chmodded; mv moved moved2; ln linked linked2; python3 -c 'import os; os.rename("dir", "dir2")'
			python3 -c 'text = open("formatted").read(); open("formatted", "w").write(text + "more")'; head -c1 big > /dev/null; echo 1 >> big`).OK()
		w.Write("news.o", "")
		w.Eventually("the draft to follow", func() bool { return s.Sh("test -e news.o").Status == 0 })
		s.Sh("echo 2 >> big; rm -r touched opened chmodded moved2 linked linked2 formatted dir2; ls").Prints("big\nnews.o\n")
	})
}

func TestRenamingARealDirectory(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("mkdir -p src/deep/er other; echo 1 > src/a; echo 2 > src/deep/er/b; ln -s a src/link; echo 3 > other/c; chmod 555 src/deep; touch -d 2001-01-01 src/deep").OK()
		w.Commit()
		s := w.Session("--draft", "a")
		s.Eval("cd src/deep/er").OK()
		s.Sh(`git -C "$WORKSPACE" mv src lib; cat b; pwd -P`).Prints("2\n" + w.Workspace + "/lib/deep/er\n")
		s.Eval(`cd "$WORKSPACE"`).OK()
		s.Sh("stat -c '%a %.4y' lib/deep; cat lib/link; ls -A").Prints("555 2001\n1\n.git\nlib\nother\n")
		s.End()
		apply(w, "a").OK()
		w.Sh("git status --short; stat -c %a lib/deep").Prints("R  src/a -> lib/a\nR  src/deep/er/b -> lib/deep/er/b\nR  src/link -> lib/link\n555\n")
	})
}

func TestRemovingWhileListingMissesNothing(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("mkdir d; cd d; seq -f real-%g 3000 | xargs touch").OK()
		in(w, "a", `cd d; seq -f draft-%g 3000 | xargs touch
			python3 -c 'import os; print(sum(os.unlink(e.name) is None for e in os.scandir()))'; ls -A`).Prints("6000\n")
	})
}

func TestAFullDraftSaysSoAndCanGrow(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("mkdir dir; echo a > dir/a; head -c 3M /dev/urandom > dir/big; echo z > dir/z").OK()
		limit := func(mib int) []string {
			w.Write(w.Dir+"/policy.toml", fmt.Sprintf("[draft]\nmax_mib = %d\n", mib))
			return []string{"--policy", w.Dir + "/policy.toml", "--in-memory"}
		}
		const full = "guardfs: the draft a is full: it holds up to 2 MiB.*draft.max_mib"
		in(w, "a", "head -c 3M /dev/zero > f", limit(2)...).FailsWith(syscall.ENOSPC).Says(full)
		in(w, "a", "rm f; mv dir moved", limit(2)...).FailsWith(syscall.ENOSPC).Says(full)
		in(w, "a", "ls -A; cat dir/* | cksum", limit(2)...).Prints("dir\n" + w.Sh("cat dir/* | cksum").Stdout)
		w.Guardfs("draft", "diff", "a").Prints("")
		in(w, "a", "seq 2000 | xargs touch 2>&1 | grep -m1 -o 'No space'; rm [0-9]*", limit(2)...).Exits(0)
		in(w, "a", "mv dir moved; head -c 3M /dev/zero > f", limit(8)...).OK()

		w.Write(".guardfs.toml", "[draft]\nmax_mib = 100000\n")
		w.Guardfs("run", "--draft", "a", "--", "true").Exits(125).Says("may not give a draft more")
	})
}

func TestGitDoesNotCopyAPackToTouchIt(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("head -c 4M /dev/urandom > big; echo same > f").OK()
		w.Commit()
		w.Sh("git gc -q").OK()
		in(w, "a", "echo same > g; git add g; git commit -qm g; git fsck", "--in-memory").OK()
		if d := list(w)[0]; d.Bytes > 1<<20 {
			w.Fatalf("%+v", d)
		}
	})
}

func TestSomeoneElsesFileIsExplained(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Write("shared.o", "old\n")
		if syscall.Chown(w.Workspace+"/shared.o", w.UID, w.GID-1) != nil {
			return // only root can set this up
		}
		r := in(w, "a", "cat shared.o; echo new > shared.o").FailsWith(syscall.EOVERFLOW)
		if !strings.Contains(r.Stderr, "your own user and primary group") {
			w.Fatal(r)
		}
	})
}

func TestAReaderOfALinkedFileSeesNoZerosAfterTheCopy(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("for i in $(seq 20); do echo 1 > f$i; ln f$i g$i; done; sleep 0.05").OK()
		in(w, "a", "for i in $(seq 20); do exec 3< g$i; cat f$i > /dev/null; echo 2 >> f$i; cat <&3; done | tr -d '12\n' | wc -c").Prints("0\n")
	})
}

// The overlay cannot copy it any more, and still gives it a link count of 1.
func TestARemovedRealFileCanStillBeRead(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("d/f", "old\n")
		in(w, "a", `exec 3< d/f 4< d; cat d/f; rm d/f; ! chmod 600 /dev/fd/3 2> /dev/null; rmdir d; ! touch /dev/fd/4 2> /dev/null; cat <&3; ls`).Prints("old\nold\n")
		apply(w, "a").OK()
		w.Lacks("d")
	})
}

// Before a truncation the kernel asks for an attribute, and drops the error.
func TestTruncatingAnotherNameOfAFileThatWasJustCopied(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("mkdir d; echo old > f; ln f d/g").OK()
		in(w, "a", `python3 -c 'import os; os.stat("f"); os.rename("d", "e"); os.truncate("f", 1)'; cat e/g`, "--gate", "off").Prints("o")
	})
}
