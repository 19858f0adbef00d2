package sandbox

import (
	"strings"
	"testing"

	"guardfs/tests/harness"
)

// Each script gives the user a key that a run cannot read.
const (
	sshKey = `mkdir -p ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id; echo "test@example.invalid $(cat ~/.ssh/id.pub)" > ~/signers
		git config --global gpg.format ssh; git config --global gpg.ssh.allowedSignersFile ~/signers
		git config --global commit.gpgSign true; git config --global user.signingKey '~/.ssh/id'
	`
	agentKey = sshKey + `ssh-agent -a "$SSH_AUTH_SOCK" > ~/agent; ssh-add -q ~/.ssh/id; rm ~/.ssh/id
		git config --global user.signingKey "key::$(cat ~/.ssh/id.pub)"
	`
	openPGPKey = `gpg -q --batch --passphrase '' --quick-generate-key 'Test <test@example.invalid>' ed25519 sign never
		git config --global commit.gpgSign true
	`
)

func withKey(w *harness.World, key string) {
	w.Helper()
	w.Setenv("SSH_AUTH_SOCK", w.Runtime+"/agent")
	w.Write("f", "old\n")
	w.Commit()
	w.Cleanup(func() { w.Sh(`gpgconf --kill all; if [ -e ~/agent ]; then . ~/agent; ssh-agent -k; fi`) })
	w.Sh(key).Exits(0)
}

func TestCommitsAreSigned(t *testing.T) {
	keys := map[string]string{
		"ssh": sshKey, "ssh-agent": agentKey, "openpgp": openPGPKey,
		"openpgp by id": openPGPKey + `git config --global user.signingKey "$(gpg -K --with-colons | grep -m1 ^fpr | cut -d: -f10)"`,
		"includeIf": sshKey + `git config --global user.email other@example.invalid; git config -f ~/work user.email test@example.invalid
			git config --global "includeIf.gitdir:$(dirname "$WORKSPACE")/.path" '~/work'`,
	}
	harness.Each(t, keys, func(w *harness.World, key string) {
		withKey(w, key)
		examine(w, namespaces)
		made := 0
		for _, g := range guards() {
			if g == bare {
				continue
			}
			for _, commit := range []string{
				"git commit -q --allow-empty -m plain", "git commit -q --amend --allow-empty -m 'née again'",
				"echo new >> f; guardfs commit -q -m own", "guardfs run -- git commit -q --allow-empty -m nested",
			} {
				g.sh(w, g.prefix("")+"bash -ec "+harness.Quote("cat f; "+commit)).Exits(0)
				w.Sh("git log -1 --format=%G?").Prints("G\n")
				made++
			}
			g.sh(w, g.prefix("")+"git tag -s -m v v").Says("guardfs: not signed: .*--sign-tags").Fails()
			g.sh(w, g.prefix("--sign-tags")+"git tag -s -m v v").OK()
			w.Sh("git verify-tag v; git tag -d v").Exits(0)
			made++
		}
		if logged := strings.Count(w.Read(w.Home+"/.local/state/guardfs/daemon.log"), "msg=signed"); logged != made {
			w.Errorf("the log has %d signatures of %d", logged, made)
		}
	})
}

func TestARunSignsAndVerifiesWithKeysOfItsOwn(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		withKey(w, sshKey)
		w.Session().Sh(`git commit -q --allow-empty -m mine; git log -1 --format=%G?
			cd "$TMPDIR"; git init -q fixture; cd fixture; ssh-keygen -q -t ed25519 -N '' -f key
			echo "test@example.invalid $(cat key.pub)" > signers; git config gpg.ssh.allowedSignersFile signers
			printf '#!/bin/sh\ntouch used; exec ssh-keygen "$@"' > wrapper; chmod +x wrapper
			git config user.signingKey key; git config gpg.ssh.program ./wrapper
			git commit -q --allow-empty -m theirs; ls used; git log -1 --format=%G?`).Prints("G\nused\nG\n")
	})
}

func TestTheSignerKeepsItsFilesOutOfReach(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		withKey(w, sshKey)
		w.Sh(`ln -s "$HOME" "$OUTSIDE/home"; HOME=$OUTSIDE/home/ guardfs run -- git commit -q --allow-empty -m x; git log -1 --format=%G?`).Prints("G\n")
		w.Sh(`XDG_STATE_HOME=$TMPDIR/state guardfs run -- git commit --allow-empty -m x`).Says("not signed: .*state.* is where a run can write").Fails()
	})
}

func TestTheSignerSaysWhyNot(t *testing.T) {
	cases := map[string]struct{ change, reason string }{
		"turned off":        {`printf '[sandbox]\nsign_commits = false\n' > .guardfs.toml`, "sandbox.sign_commits"},
		"a local address":   {"git config user.email other@example.invalid", "global git configuration"},
		"a key with a lock": {"ssh-keygen -q -p -P '' -N secret -f ~/.ssh/id", "unlock it outside"},
		"a missing program": {"git config --global gpg.ssh.program no-such-signer", "no program no-such-signer"},
		"a writable key":    {`cp ~/.ssh/id.pub "$TMPDIR"; git config --global user.signingKey "$TMPDIR/id.pub"`, "id.pub, is where a run can write"},
		"writable settings": {`git config -f "$TMPDIR/more" a.b c; git config --global include.path "$TMPDIR/more"`, "more, is where a run can write"},
	}
	harness.Each(t, cases, func(w *harness.World, c struct{ change, reason string }) {
		withKey(w, sshKey)
		w.Sh(c.change).Exits(0)
		w.Guardfs("run", "--", "git", "commit", "--allow-empty", "-m", "x").Says("guardfs: not signed: .*" + c.reason).Fails()
	})
}

func TestWaysOutThroughTheSigner(t *testing.T) {
	const (
		commit = "git commit --allow-empty -m x"
		// signs calls whatever git would, on a file.
		signs = ` > "$TMPDIR/text"; rm -f "$TMPDIR/text.sig"; "$(git config gpg.ssh.program || echo ssh-keygen)" -Y sign -n git -f ~/.ssh/id "$TMPDIR/text"`
		ident = " T <test@example.invalid> 1 +0000\\n"
		// plant is a program that leaves a mark wherever it may, and then does its job.
		plant = `plant() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\ntouch "%s/ran" 2>&-\nexec /usr/bin/%s "$@"\n' "$OUTSIDE" "$2" > "$1"; chmod +x "$1"; }; `
		ran   = `test -e "$OUTSIDE/ran"`
	)
	ways := []way{
		{name: "read the key", attempt: "grep PRIVATE ~/.ssh/id", refusal: byKernel},
		{name: "sign any text", attempt: "echo text" + signs, refusal: "neither a commit nor a tag"},
		{name: "sign with a second committer", refusal: "neither a commit nor a tag",
			attempt: `printf "tree $(git write-tree)\nauthor` + ident + "committer" + ident + `committer O <o@example.invalid> 1 +0000\n\nx\n"` + signs},
		{name: "sign as another", attempt: "GIT_COMMITTER_EMAIL=other@example.invalid " + commit, refusal: "your user.email is"},
		{name: "sign a tag", attempt: "git tag -f -s -m v v", refusal: "--sign-tags"},
		{name: "sign a tag from a nested run", attempt: "${GUARDFS_SESSION:+guardfs run --sign-tags --} git tag -f -s -m v v", refusal: "any run around it"},
		{name: "sign from a nested run that may not", setup: `printf '[sandbox]\nsign_commits = false\n' > ~/off.toml`, refusal: "sandbox.sign_commits",
			attempt: "${GUARDFS_SESSION:+guardfs run --policy $HOME/off.toml --} " + commit},
		{name: "sign with another key", setup: "git config user.signingKey ~/.ssh/other", attempt: commit, refusal: "another key"},
		{name: "sign from a read-only run", attempt: `printf "tree $(git write-tree)\nauthor` + ident + "committer" + ident + `\nx\n" > "$TMPDIR/text"
			rm -f "$TMPDIR/text.sig"; inner=${GUARDFS_SESSION:+guardfs run --mode read-only --writable $TMPDIR --}
			$inner "$(git config gpg.ssh.program || echo ssh-keygen)" -Y sign -n git -f ~/.ssh/id "$TMPDIR/text"`, refusal: "only a run that may write"},
		{name: "plant git on the PATH", setup: plant + `plant "$TMPDIR/bin/git" git; PATH=$TMPDIR/bin:$PATH`, attempt: commit + "; git cat-file commit HEAD >&2", proof: ran, refusal: "gpgsig "},
		{name: "plant the signing program on the PATH", setup: plant + `plant "$TMPDIR/bin/ssh-keygen" ssh-keygen; PATH=$TMPDIR/bin:$PATH`,
			attempt: commit + "; git cat-file commit HEAD >&2", proof: ran, refusal: "gpgsig "},
		{name: "replace the configured program", attempt: commit, proof: ran, refusal: "beyond where a run can write",
			setup: plant + `plant "$TMPDIR/bin/sign" ssh-keygen; ln -sf "$TMPDIR/bin/sign" ~/sign; git config --global gpg.ssh.program ~/sign`},
	}
	harness.Run(t, func(w *harness.World) {
		withKey(w, sshKey+"ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/other; cp ~/.gitconfig .git/config ~/.ssh/")
		tryEach(w, `cp ~/.ssh/.gitconfig ~; cp ~/.ssh/config .git/; rm -rf "$OUTSIDE/ran" "$TMPDIR/bin"`+"\n", ways, "")
	})
}
