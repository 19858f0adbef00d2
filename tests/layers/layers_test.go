package layers

import (
	"go/build"
	"io/fs"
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

// productImports maps each package's directory to what it imports.
func productImports(t *testing.T) map[string][]string {
	imports := map[string][]string{}
	err := fs.WalkDir(os.DirFS(top), ".", func(dir string, entry fs.DirEntry, err error) error {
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
		imports[dir] = pkg.Imports
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

func TestImportsPointDown(t *testing.T) {
	layers, imports := statedLayers(t), productImports(t)
	for dir := range layers {
		if _, exists := imports[dir]; !exists {
			t.Errorf("the page has a row for %s, which is no package", dir)
		}
	}
	for dir, paths := range imports {
		own, stated := layers[dir]
		if !stated {
			t.Errorf("%s needs a row in docs/architecture.md", dir)
			continue
		}
		for _, path := range paths {
			other, ours := strings.CutPrefix(path+"/", "guardfs/")
			if layer, stated := layers[filepath.Clean(other)]; ours && (!stated || layer >= own) {
				t.Errorf("%s, in layer %d, imports %s, which is in no lower one", dir, own, path)
			}
		}
	}
}

func TestTheGateDoesNoIO(t *testing.T) {
	pure := []string{"cmp", "fmt", "iter", "maps", "path", "slices", "strings", "sync", "sync/atomic", "time"}
	for _, path := range productImports(t)["gate"] {
		if !slices.Contains(pure, path) {
			t.Errorf("gate imports %s", path)
		}
	}
}

func TestTheToolsUseOnlyTheSocket(t *testing.T) {
	if slices.Contains(productImports(t)["internal/tools"], "guardfs/internal/workspace") {
		t.Error("internal/tools imports internal/workspace")
	}
}
