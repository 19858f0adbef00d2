package history

import (
	"strings"
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

func TestGitAppliesTheDiff(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh(project + `rm one; printf 'no end' > open; printf 'caf\xe9\r\n' > $'odd\n"\xff'; cp -a . "$TMPDIR/copy"`).OK()
		run(w, `sed -i 's/^5000$/x/; /^7$/d' big.txt; echo more >> big.txt; echo x > 'a b'; echo ' now' >> open; echo y >> odd*
			head -c 99 /dev/zero >> docs/logo.bin; printf '\0' > new.bin; : > 'new empty'; echo x > 'new file'; rm blank link
			ln -s f link; rm dangling; echo x > dangling; chmod +x f; mv src lib; : > lib/main.go; mv run.sh go.sh; rm docs/two`, "--gate", "off").OK()
		const files = `find . -type l -printf '%p %l\n' -o -type f -executable -print | sort; find . -type f -print0 | sort -z | xargs -0 md5sum`
		want := w.Sh(files).OK().Stdout
		run(w, "sed -i s/x/later/ 'a b'; rm 'new file'").OK()
		w.Sh(`guardfs diff --session run-1 > "$TMPDIR/patch"; cd "$TMPDIR/copy"; git apply --whitespace=nowarn ../patch; ` + files).Prints(want)
		w.Guardfs("diff", "f").Prints("diff --git a/f b/f\nold mode 100644\nnew mode 100755\n")
	})
}

func TestATerminalGetsColourAndNoControlCharacters(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		run(w, `printf 'a\t\033]0;title\007\n' > $'f\033[2J'`).OK()
		out := w.Sh(`script -qec 'guardfs diff; guardfs log' /dev/null`).OK().Stdout
		contains(w, out, "\x1b[32m+a\t\\x1b]0;title\\a\x1b[m", `"f\x1b[2J"`)
		if strings.Contains(out, "\x1b]") || strings.Contains(out, "\x1b[2J") {
			w.Fatalf("got %q", out)
		}
		contains(w, w.Guardfs("diff").OK().Stdout, "\n+a\t\x1b]0;title\a\n")
	})
}

func TestLogAndRestore(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh("echo 0 > f; mkdir -p d/e; echo x > d/e/x; ln -s x d/l; chmod 500 d/e").OK()
		s := w.Session("--session", "agent")
		follower := w.Start(w.Command("guardfs", "log", "-f", "f"))
		s.Sh("echo 1 > f").Refused(gate.NotObserved, "f")
		s.Sh("cat f; echo 1 > f; echo 2 > f; chmod 700 d/e; rm -r d").OK()
		contains(w, follower.Await("write"), "agent", "bash", "refuse", "FS_NOT_OBSERVED")
		s.End()
		w.Guardfs("unmount").OK()

		w.Guardfs("restore", "f").OK()
		w.Holds("f", "1\n")
		follower.Await("restore@")
		w.Guardfs("restore", "f", "--version", string(entries(w, "f", "--session", "agent")[1].Version)).OK()
		w.Holds("f", "0\n")
		w.Guardfs("restore", "d").OK()
		w.Sh("cat d/e/x; readlink d/l").Prints("x\nx\n")
		w.Guardfs("restore", "f", "--version", "nope").Exits(1).Says("no version nope of f")
		w.Guardfs("restore", "never").Exits(1).Says("nothing earlier of never")
		w.Guardfs("restore", "../f").Exits(1).Says("outside the workspace")
	})
}

func TestInsideASession(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Sh(`echo old > f; echo secret > .env; printf '[protect]\nhidden = [".env"]' > "$TMPDIR/hide.toml"`).OK()
		s, blind := w.Session(), w.Session("--policy", w.Temp+"/hide.toml")
		s.Sh("cat f; echo mine > g").OK()
		run(w, "sed -i s/old/new/ f; sed -i s/secret/secret2/ .env", "--session", "other").OK()

		s.Sh("echo x > f").Refused(gate.StaleVersion, "f").Says("guardfs diff f")
		s.Sh("guardfs diff f").Prints("diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-old\n+new\n")
		s.Sh("guardfs diff | tail -1").Prints("+mine\n")
		for _, command := range []string{"undo", "restore f", "diff --session other"} {
			s.Sh("guardfs " + command).Exits(1).Says("FS_SANDBOX_DENIED")
		}
		w.Holds("f", "new\n")
		for _, command := range []string{"diff", "diff .env", "diff --session other .env"} {
			blind.Sh("guardfs " + command).Exits(1).Says("FS_SANDBOX_DENIED")
		}
		contains(w, s.Sh("guardfs log").OK().Stdout, ".env")
		blind.Sh("guardfs log --session other | grep -c -e '[.]env' -e 'replace'").Prints("1\n")
	})
}

func TestADiffLeavesOutTheChangesOfOthers(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Sh("echo old | tee alone after between >/dev/null").OK()
		s := w.Session()
		s.Sh("sed -i s/old/new/ alone after between").OK()
		w.Sh("echo mine | tee -a after between >/dev/null").OK()
		s.Sh("sed -i s/new/newer/ between").OK()
		w.Sh(`guardfs diff 2>/dev/null | grep '^[-+][a-z]' | tr -d '\n'`).Prints("-old+new-old+new-old+new-new+newer")
		w.Guardfs("diff").Exits(0).Says(`^guardfs: someone else has changed between in between.*\n$`)
		// What a session leaves in a file that is not guarded is not kept.
		s.Sh("echo other > fresh.bak").OK()
		w.Write("fresh.bak", "mine\n")
		w.Guardfs("diff", "fresh.bak").Exits(0).Says(`^guardfs: someone else has changed fresh.bak too.*\n$`)
	})
}
