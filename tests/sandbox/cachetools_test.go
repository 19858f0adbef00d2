package sandbox

import (
	"testing"

	"guardfs/tests/harness"
)

// A build prints "built" if it works, and "compiled" before that if it was cold.
type build struct {
	setup, script string
	compiles      bool
}

// cargoRegistry adds a crate from a registry that only the user's settings name.
const cargoRegistry = `
	(cd "$OUTSIDE"; cargo new -q --lib --vcs none --name word word-0.1.0; tar czf word.crate word-0.1.0
	git init -q index; cd index; mkdir -p wo/rd; echo "{\"dl\": \"$npm_config_registry/{crate}.crate\"}" > config.json
	jq -nc --arg sum "$(sha256sum < ../word.crate | cut -c -64)" '{name: "word", vers: "0.1.0", deps: [], features: {}, cksum: $sum}' > wo/rd/word
	git add -A; git commit -qm one)
	echo "registries.own.index = 'file://$OUTSIDE/index'" > ~/.cargo/config.toml
	echo "word = { version = '0.1', registry = 'own' }" >> Cargo.toml; echo /target > .gitignore; cargo fetch -q`

var builds = map[string]build{
	// A library, which spares compiling Go's runtime.
	"go": {goProject + "; sed -i 's/package main/package app/' main.go",
		`GOPROXY="file://$OUTSIDE" go build -v 2>&1 | sed -n 's/^app$/compiled/p; /^go: downloading\|^lib.invalid/d; /:/p'; go build; echo built`, true},
	"npm": {npmProject, "npm ci --prefer-offline --fetch-retries 0 >&2; node_modules/.bin/lib", false},
	"cargo": {cargoProject + cargoRegistry,
		`cargo build 2> "$TMPDIR/log" || cat "$TMPDIR/log"; if grep -q Compiling "$TMPDIR/log"; then echo compiled; fi; target/debug/app`, true},
}

const cleanRealCaches = `; go clean -modcache; rm -rf ~/.cache ~/.npm ~/.cargo/{registry,git}`

func withTools(t *testing.T, test func(c cached)) {
	withCaches(t, func(c cached) {
		useRegistry(c.World)
		c.Setenv("XDG_CACHE_HOME", "")
		// Go makes its module cache read-only.
		c.Cleanup(func() { c.Sh("chmod -R u+rwX ~") })
		test(c)
	})
}

// work runs a script in the workspace.
func (c cached) work(script string) harness.Result {
	c.Helper()
	return c.guard.sh(c.World, c.guard.prefix("")+"bash -eo pipefail -c "+harness.Quote(script))
}

func (b build) firstOutput() string {
	if b.compiles {
		return "compiled\nbuilt\n"
	}
	return "built\n"
}

func TestASecondBuildIsWarm(t *testing.T) {
	for name, b := range builds {
		t.Run(name, func(t *testing.T) {
			withTools(t, func(c cached) {
				c.Sh(b.setup + cleanRealCaches).OK()
				before := c.Sh(home).OK().Stdout
				c.work(b.script).Prints(b.firstOutput())
				c.Sh(":" + removeSources).OK()
				c.work(b.script).Prints("built\n")
				c.Sh(home).Prints(before)
			})
		})
	}
}

func TestABuildFindsTheRealDownloads(t *testing.T) {
	for _, name := range []string{"go", "cargo"} {
		t.Run(name, func(t *testing.T) {
			withTools(t, func(c cached) {
				c.Sh(builds[name].setup + removeSources).OK()
				c.work(builds[name].script).Prints(builds[name].firstOutput())
			})
		})
	}
}

func TestLockFilesCopyNothingThatARunCannotReach(t *testing.T) {
	withTools(t, func(c cached) {
		c.Write(c.Home+"/.cargo/credentials.toml", "decoy\n")
		c.Write(c.Home+"/.ssh/@v/key.mod", "decoy\n")
		c.Write(c.Home+"/go/pkg/mod/cache/download/real/@v/v1.mod", "real\n")
		c.Write("go.sum", "real v1/go.mod h\n../../../../../.ssh key/go.mod h\n")
		c.work(`cd "${GOMODCACHE:-$HOME/go/pkg/mod}/cache/download"; cat real/@v/v1.mod; rm -r real; ln -s "$OUTSIDE" real
			! cat "${CARGO_HOME:-$HOME/.cargo}/credentials.toml"`).Prints("real\n")
		c.work("true").OK()
		c.Sh(`ls -A "$OUTSIDE"; grep -rls decoy ~ | sort`).Prints(c.Home + "/.cargo/credentials.toml\n" + c.Home + "/.ssh/@v/key.mod\n")
	})
}

func TestPreCommitWorksAfterItsRealCacheIsCleaned(t *testing.T) {
	withTools(t, func(c cached) {
		c.Sh(`for name in one two; do
				(git init -q "$OUTSIDE/$name"; cd "$OUTSIDE/$name"
				echo "[{id: $name, name: $name, entry: 'true', language: system, always_run: true}]" > .pre-commit-hooks.yaml
				git add -A; git commit -qm one; git tag v1)
				echo "- {repo: '$OUTSIDE/$name', rev: v1, hooks: [{id: $name}]}" >> "$OUTSIDE/list"
				(echo repos:; cat "$OUTSIDE/list") > $name.yaml
			done; git init -q; git add -A; git commit -qm one`).OK()
		for _, clean := range []string{"rm -rf ~/.cache/pre-commit", "git rm -q one.yaml; pre-commit gc"} {
			c.Sh("pre-commit run -ac one.yaml").OK()
			// The run's copy of the database now names a real repository.
			c.work("pre-commit run -ac two.yaml").OK()
			c.Sh(clean).OK()
			c.work("pre-commit run -ac two.yaml").OK()
		}
	})
}

func TestUvWorksOnItsRealCache(t *testing.T) {
	withTools(t, func(c cached) {
		c.UseUV()
		c.Setenv("UV_PYTHON", "/usr/bin/python3")
		c.Setenv("UV_LINK_MODE", "copy")
		c.Write(c.Home+"/.config/uv/uv.toml", "no-index = true\nfind-links = ['"+c.Outside+"']\n")
		const (
			use     = `uv run -q --no-project --with lib python -c 'import lib; print(lib.WORD)'`
			install = `uv venv -q --clear --no-project; uv pip install -q --python .venv --reinstall lib; .venv/bin/python -c 'import lib'; `
		)
		c.Sh("(" + wheel + "); " + use).Prints("built\n")
		for _, inside := range []string{"", "uv run -q --no-project --refresh --reinstall --with lib true; ", "uv cache prune -q; ", "uv cache clean -q lib; ", "uv cache clean -q; "} {
			c.work(inside + install + use).Prints("built\n")
			c.Guardfs("prune").OK()
		}
		for _, outside := range []string{"touch $OUTSIDE/*.whl", "uv cache prune", "uv cache clean lib", "uv cache clean"} {
			c.Sh(use).Prints("built\n")
			c.work(install + use).Prints("built\n")
			c.Sh(outside).OK()
			c.work(install + use).Prints("built\n")
		}
	})
}

// npm sets a package's directory aside by renaming it.
func TestNpmReplacesAPackageInItsRealCache(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		useRegistry(w)
		w.Sh(npmProject + `; mkdir -p ~/.npm/_npx/a; cd ~/.npm/_npx/a; npm install --prefix . "$npm_config_registry/lib.tgz"
			cd "$OUTSIDE"; sed -i s/1.0.0/2.0.0/ package/package.json; sed -i s/built/newer/ package/cli.js; tar czf new.tgz package`).OK()
		cached{w, namespaces}.work(`cd ~/.npm/_npx/a; npm install "$npm_config_registry/new.tgz" >&2; node_modules/.bin/lib`).Prints("newer\n")
	})
}
