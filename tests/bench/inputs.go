package main

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"runtime"
)

// input is a directory that is prepared once and kept between runs. Its tree/
// is a git repository.
type input struct {
	name string
	// recipe fills the current directory.
	recipe string
}

// newInput puts a hash in the name, so that a changed recipe is made afresh.
func newInput(name, recipe string) input {
	recipe = recipeTools + recipe
	return input{fmt.Sprintf("%s-%08x", name, crc32.ChecksumIEEE([]byte(runtime.Version()+recipe))), recipe}
}

const recipeTools = `
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 LC_ALL=C
mkdir tree
commit() {
	git -C tree init -q -b main
	git -C tree add -A "$@"
	git -C tree -c user.name=bench -c user.email=bench@example.invalid -c gc.auto=0 -c maintenance.auto=false commit -qm bench
	git -C tree repack -adq --window=0
}
# What the core workloads need: something for git status to report, a list of the files, and an archive.
catalogue() {
	echo untracked >tree/untracked.txt
	(cd tree && find . -path ./.git -prune -o -type f -print0 | sort -z) >files
	tar -C tree --exclude=./.git --sort=name -cf tree.tar .
}
`

// copySource copies Go's source tree scale times; a fraction takes the first files.
func copySource(scale float64) string {
	return fmt.Sprintf(`
source=$(go env GOROOT)/src/
(cd "$source" && find . -type f | sort) >all
total=$(wc -l <all)
left=$((total * %d / 100))
for ((n = 0; left > 0; n++, left -= total)); do
	into=tree/copy$n
	((n > 0)) || into=tree
	mkdir -p $into
	head -n $left all | tar -C "$source" --mode=u+w -cf - -T - | tar -C $into -xf -
done
commit --force
`, scaled(100, scale))
}

func scaled(n int, scale float64) int { return max(1, int(float64(n)*scale+0.5)) }

func sourceTree(scale float64) input {
	return newInput(fmt.Sprintf("source-x%g", scale), copySource(scale)+"catalogue")
}

// branchedTree has a branch "other" that differs in files spread over the tree.
func branchedTree(scale float64) input {
	return newInput(fmt.Sprintf("branches-x%g", scale), copySource(scale)+fmt.Sprintf(`
git -C tree switch -qc other
git -C tree ls-files -z | shuf -z -n %d --random-source=all | (cd tree && xargs -0 truncate -s +1)
commit --force
git -C tree switch -q main
`, scaled(2000, scale)))
}

func flatTree(files int) input {
	return newInput(fmt.Sprint("flat-", files), fmt.Sprintf(`
mkdir tree/flat
seq -f 'return %%.0f' %d | split -l 1 -a 8 -d - tree/flat/file
commit
catalogue
`, files))
}

// installPackages makes a project whose own source is that of RxJS, and the cache
// that installs its packages again.
func installPackages(more string) string {
	return `
echo '{"name": "bench", "private": true}' >tree/package.json
printf '%s\n' node_modules out >tree/.gitignore
cache=$PWD/cache
(cd tree && npm install --cache "$cache" --save-exact --ignore-scripts --no-audit --no-fund --no-update-notifier \
	--omit-lockfile-registry-resolved=false typescript@5.6.3 rxjs@7.8.1 @types/node@20.16.11 ` + more + `)
cp -r tree/node_modules/rxjs/src tree/src
commit
`
}

var typeScriptProject = newInput("typescript", installPackages(""))

// nodeProject has over 20,000 files in node_modules.
var nodeProject = newInput("node", installPackages("date-fns@3.6.0 ramda@0.30.1 lodash@4.17.21 lodash-es@4.17.21 "+
	"core-js@3.38.1 core-js-pure@3.38.1 es-abstract@1.23.3 caniuse-lite@1.0.30001667")+`
test "$(find tree/node_modules -type f | wc -l)" -ge 20000
catalogue
`)

// cargoProject has a cargo home that holds its 30 generated crates.
var cargoProject = newInput("cargo", `
mkdir tree/src
printf '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\n' >tree/Cargo.toml
for n in {1..30}; do
	crate=cache/vendor/part$n
	mkdir -p $crate/src
	printf '[package]\nname = "part%d"\nversion = "1.0.0"\n' $n >$crate/Cargo.toml
	echo '{"files": {}}' >$crate/.cargo-checksum.json
	echo "pub fn number() -> u32 { $n }" >$crate/src/lib.rs
	echo "part$n = '1'" >>tree/Cargo.toml
done
echo "fn main() { println!(\"{}\", $(seq -f 'part%g::number()' -s + 30)) }" >tree/src/main.rs
echo 'source = { crates-io.replace-with = "vendor", vendor.directory = ".cargo/vendor" }' >cache/config.toml
printf '%s\n' target Cargo.lock >tree/.gitignore
commit
`)

// goProject holds two copies of go-toml. Its build cache was filled from
// another path, so it has the standard library and nothing of the copies.
var goProject = newInput("go", `
module=github.com/pelletier/go-toml/v2@v2.4.3
GOFLAGS= go mod download $module
for copy in seed tree/a tree/b; do
	cp -r --no-preserve=mode "$(go env GOMODCACHE)/$module" $copy
done
echo bin >tree/.gitignore
commit
export GOCACHE=$PWD/cache
cd seed
`+goSettings+goBuild+goTest)

func dataFile(mib int) input {
	return newInput(fmt.Sprint("data-", mib), fmt.Sprintf(`
echo data >tree/README
commit
head -c %dM /dev/urandom >tree/data
`, mib))
}

// prepare makes the input unless it is there. Only a whole one gets its name.
func (w *workDir) prepare(ctx context.Context, in input) error {
	dir := w.input(in)
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	fmt.Fprintln(os.Stderr, "preparing", dir)
	partial := w.path("inputs/partial")
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if err := os.Mkdir(partial, 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	cmd := command(ctx, shell(in.recipe)...)
	cmd.Dir = partial
	if _, err := output(cmd); err != nil {
		return fmt.Errorf("preparing %s: %w", in.name, err)
	}
	if _, err := output(command(ctx, "chown", "-hR", fmt.Sprintf("%d:%d", w.owner.uid, w.owner.gid), partial)); err != nil {
		return err
	}
	return os.Rename(partial, dir)
}
