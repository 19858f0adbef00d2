package layers

import (
	"cmp"
	"go/build"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const top = "../.."

// These serve development alone, and may import anything.
var unlayered = []string{"tests", "internal/gitrepo/gittest", "internal/rules/overwrite/replay"}

func statedLayers(t *testing.T) map[string]int {
	page, err := os.ReadFile(top + "/docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	layers := map[string]int{}
	for _, row := range regexp.MustCompile("(?m)^\\| (\\d+) \\| `(.+?)` \\|").FindAllStringSubmatch(string(page), -1) {
		layers[row[2]], _ = strconv.Atoi(row[1])
	}
	return layers
}

// product is the module's layered packages. Ours go by their directories, and
// any other package by its import path.
type product struct {
	// imports holds what each package imports directly.
	imports map[string][]string
	// ours has each package of the module that one of them imports.
	ours map[string]bool
}

// load reads the sources in this process, so that `go test` reruns the tests when one changes.
func load(t *testing.T) product {
	mod, err := os.ReadFile(top + "/go.mod")
	named := regexp.MustCompile(`(?m)^module\s+"?([^\s"]+)`).FindSubmatch(mod)
	if named == nil {
		t.Fatalf("go.mod names no module: %v", err)
	}
	p := product{map[string][]string{}, map[string]bool{}}
	err = fs.WalkDir(os.DirFS(top), ".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if slices.Contains(unlayered, dir) || entry.Name() == "testdata" || dir != "." && entry.Name()[0] == '.' {
			return fs.SkipDir
		}
		pkg, err := build.ImportDir(filepath.Join(top, dir), 0)
		if len(pkg.GoFiles) == 0 {
			return nil
		}
		for i, path := range pkg.Imports {
			if rest, ours := strings.CutPrefix(path+"/", string(named[1])+"/"); ours {
				pkg.Imports[i] = filepath.Clean(rest)
				p.ours[pkg.Imports[i]] = true
			}
		}
		p.imports[dir] = pkg.Imports
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if len(p.ours) == 0 {
		t.Fatalf("no package imports another of module %s", named[1])
	}
	return p
}

// reach maps all that a package imports, directly or through others of ours, to a chain of imports that leads there.
func (p product) reach(t *testing.T, from string) map[string]string {
	if _, exists := p.imports[from]; !exists {
		t.Fatalf("%s is no package", from)
	}
	chains := map[string]string{}
	for queue := []string{from}; len(queue) > 0; queue = queue[1:] {
		for _, next := range p.imports[queue[0]] {
			if chains[next] == "" {
				chains[next] = cmp.Or(chains[queue[0]], from) + " -> " + next
				queue = append(queue, next)
			}
		}
	}
	return chains
}

func TestImportsPointDown(t *testing.T) {
	layers, p := statedLayers(t), load(t)
	for dir := range layers {
		if _, exists := p.imports[dir]; !exists {
			t.Errorf("the page has a row for %s, which is no package", dir)
		}
	}
	for dir, paths := range p.imports {
		own, stated := layers[dir]
		if !stated {
			t.Errorf("%s needs a row in docs/architecture.md", dir)
			continue
		}
		for _, path := range paths {
			if layer, stated := layers[path]; p.ours[path] && (!stated || layer >= own) {
				t.Errorf("%s, in layer %d, imports %s, which is in no lower one", dir, own, path)
			}
		}
	}
}

func TestTheGateDoesNoIO(t *testing.T) {
	pure := []string{"cmp", "fmt", "iter", "maps", "path", "slices", "strings", "sync", "sync/atomic", "time"}
	p := load(t)
	for path, chain := range p.reach(t, "gate") {
		if !p.ours[path] && !slices.Contains(pure, path) {
			t.Errorf("the gate may do I/O: %s", chain)
		}
	}
}

func TestClientsUseOnlyTheSocket(t *testing.T) {
	p := load(t)
	for _, client := range []string{"internal/tools", "internal/control/client"} {
		reached := p.reach(t, client)
		for _, barred := range []string{"internal/workspace", "internal/history", "internal/draft"} {
			within := func(dir string) bool { return strings.HasPrefix(dir+"/", barred+"/") }
			if !slices.ContainsFunc(slices.Collect(maps.Keys(p.imports)), within) {
				t.Errorf("%s holds no package", barred)
			}
			for path, chain := range reached {
				if within(path) {
					t.Errorf("a client goes round the socket: %s", chain)
				}
			}
		}
	}
}
