package sandbox

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"guardfs/tests/harness"
)

// Each toolchain's setup fills the real cache from a source in $OUTSIDE. Once
// that is removed, a job can only pass with a warm cache.
const (
	goProject = `mkdir -p "$OUTSIDE"/{lib.invalid/lib@v1.0.0,lib.invalid/lib/@v}
		(cd "$OUTSIDE"
		echo 'module lib.invalid/lib' | tee lib.invalid/lib@v1.0.0/go.mod > lib.invalid/lib/@v/v1.0.0.mod
		echo 'package lib; func Word() string { return "built" }' > lib.invalid/lib@v1.0.0/lib.go
		echo '{"Version": "v1.0.0"}' > lib.invalid/lib/@v/v1.0.0.info
		python3 -c 'import glob, zipfile
with zipfile.ZipFile("lib.invalid/lib/@v/v1.0.0.zip", "w") as z:
    for name in glob.glob("lib.invalid/lib@v1.0.0/*"): z.write(name)')
		go mod init app
		echo 'package main; import "lib.invalid/lib"; func main() { println(lib.Word()) }' > main.go
		GOPROXY="file://$OUTSIDE" GOSUMDB=off go get lib.invalid/lib@v1.0.0`

	npmProject = `mkdir -p "$OUTSIDE/package/.vscode"
		(cd "$OUTSIDE"
		echo '{"name": "lib", "version": "1.0.0", "bin": {"lib": "cli.js"}}' > package/package.json
		printf '#!/usr/bin/env node\nconsole.log("built")' > package/cli.js
		echo '{}' > package/.vscode/settings.json
		tar czf lib.tgz package)
		echo '{"scripts": {"build": "lib > out"}}' > package.json
		npm install "$npm_config_registry/lib.tgz"; rm -r node_modules`

	cargoProject = `cargo new -q --lib "$OUTSIDE/dep"
		(cd "$OUTSIDE/dep"; echo 'pub const WORD: &str = "built";' > src/lib.rs; git add -A; git commit -qm one)
		cargo init -q --name app
		echo "dep = { git = 'file://$OUTSIDE/dep' }" >> Cargo.toml
		echo 'fn main() { println!("{}", dep::WORD) }' > src/main.rs
		cargo fetch -q`

	removeSources = `; rm -rf "${OUTSIDE:?}"/*`

	wheel = `cd "$OUTSIDE"; info=lib-1.dist-info; mkdir $info; echo 'WORD = "built"' > lib.py
		printf 'Metadata-Version: 2.1\nName: lib\nVersion: 1\n' > $info/METADATA
		printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' > $info/WHEEL; touch $info/RECORD
		python3 -m zipfile -c lib-1-py3-none-any.whl lib.py $info`
)

var toolJobs = []job{
	{name: "go build", setup: goProject + "; go build -o /dev/null" + removeSources,
		script: `sed -i 's/lib.Word()/lib.Word(), 2/' main.go; test "$(go build -v 2>&1)" = app; go mod tidy; gofmt -w main.go`,
		check:  `./app 2>&1 | grep -x 'built 2'`},
	{name: "npm ci", setup: npmProject + removeSources, script: "npm ci --offline; npm ci --offline; npm run build", check: "grep -x built out"},
	{name: "cargo build", setup: cargoProject + removeSources, script: "cargo build -q --offline", check: "target/debug/app | grep -x built"},
	{name: "python venv", setup: wheel, script: `python3 -m venv .venv; .venv/bin/pip install -q --no-index --disable-pip-version-check "$OUTSIDE"/*.whl`,
		check: `.venv/bin/python -c 'import lib; assert lib.WORD == "built"'`},
	{name: "make and cc", setup: `echo 'int main(void) { return 1; }' > app.c; printf 'app: app.o\nclean:\n\trm app app.o\n' > Makefile`,
		script: "make -j2; sed -i s/1/0/ app.c; make -B -j2; make clean; make", check: "./app"},
	{name: "SQLite", setup: `sqlite3 data 'create table t(a)'`,
		script: `sqlite3 data 'pragma journal_mode=wal; insert into t values (7); vacuum'`, check: `sqlite3 data 'select a from t' | grep -x 7`},
	{name: "vim", setup: "echo old > f", script: `vim -u NONE -i NONE -Nes -c 'set backup' -c s/old/new/ -c wq f`, check: "grep -x new f"},
	{name: "tar and rsync", setup: `mkdir d; echo old > d/f; ln -s f d/link; tar cf "$OUTSIDE/d.tar" d; rm -r d`,
		script: `tar xf "$OUTSIDE/d.tar"; rsync -a d/ e`, check: "grep old e/link"},
	{name: "a pty", script: python(`import pty; pty.spawn(["sh", "-c", "tty > name"])`), check: "grep /dev/pts/ name"},
	{name: "a tmux of its own", script: `tmux -f /dev/null new-session -d 'echo up > out; tmux wait-for -S up; cat'; tmux wait-for up; tmux kill-server`,
		check: "grep up out"},
	{name: "a server on loopback", script: python(`import socket
with socket.create_server(("127.0.0.1", 0)) as s, socket.create_connection(s.getsockname()) as c:
    c.send(b"up")
    open("out", "wb").write(s.accept()[0].recv(2))`), check: "grep up out"},
	{name: "a nested run", script: "guardfs run -- bash -c 'echo up > out'", check: "grep up out"},
}

// useRegistry serves $OUTSIDE at $npm_config_registry.
func useRegistry(w *harness.World) {
	w.Patience = 3 * time.Minute
	registry := httptest.NewServer(http.FileServer(http.Dir(w.Outside)))
	w.Cleanup(registry.Close)
	w.Setenv("npm_config_registry", registry.URL)
	for _, chatter := range []string{"audit", "fund", "update_notifier"} {
		w.Setenv("npm_config_"+chatter, "false")
	}
}

func TestToolJobs(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		useRegistry(w)
		w.Setenv("TMUX_TMPDIR", w.Temp)
		w.Setenv("SHELL", "/bin/sh")
		bubblewrap := job{name: "a nested bubblewrap", check: "grep up out",
			script: `bwrap --unshare-user --ro-bind / / --bind "$PWD" "$PWD" --dev /dev bash -c 'echo up > out'`}
		if w.UID == 0 {
			// Root has to ask, as the agents' presets do.
			bubblewrap.flags = `--policy <(echo sandbox.root_nesting = true)`
		}
		doAll(w, append([]job{bubblewrap}, toolJobs...))
	})
}
