package confine

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"guardfs/containment/sandbox"
)

// cacheSeeds keep a build working offline, and with dependencies that take a
// credential to download, where the real cache cannot be overlaid.
var cacheSeeds = map[string]func(s sandbox.Spec, cache string) sandbox.Seed{
	"GOMODCACHE": goModules,
	"CARGO_HOME": cargoHome,
	// It is moved only for pkg/sumdb, which Go writes as it adds a module.
	"GOPATH": func(sandbox.Spec, string) sandbox.Seed { return sandbox.Seed{Links: []string{"bin", "src", "pkg/mod"}} },
}

// goModules names the downloads that go.sum lists. Go unpacks them itself.
func goModules(s sandbox.Spec, _ string) (seed sandbox.Seed) {
	for line := range strings.Lines(readLockFiles(s, "go.sum")) {
		fields := strings.Fields(line)
		if len(fields) != 3 {
			continue
		}
		version, onlyMod := strings.CutSuffix(fields[1], "/go.mod")
		stem := "cache/download/" + escapeCapitals(fields[0]+"/@v/"+version)
		if onlyMod {
			seed.Copies = append(seed.Copies, stem+".mod")
		} else {
			seed.Copies = append(seed.Copies, stem+".zip", stem+".info")
		}
	}
	return seed
}

// escapeCapitals spells a module's path as its cache does.
func escapeCapitals(name string) string {
	var out strings.Builder
	for _, r := range name {
		if 'A' <= r && r <= 'Z' {
			out.WriteByte('!')
			r += 'a' - 'A'
		}
		out.WriteRune(r)
	}
	return out.String()
}

// cargoHome names the settings, and the crates and repositories that Cargo.lock lists.
func cargoHome(s sandbox.Spec, home string) sandbox.Seed {
	seed := sandbox.Seed{Links: []string{"config", "config.toml", "env", "bin"}}
	lock := readLockFiles(s, "Cargo.lock")
	if lock == "" {
		return seed
	}
	registries, repositories := subdirectories(home+"/registry/index"), subdirectories(home+"/git/db")
	sparse := slices.ContainsFunc(registries, func(name string) bool { return strings.HasPrefix(name, "index.crates.io-") })
	for _, registry := range registries {
		seed.Copies = append(seed.Copies, "registry/index/"+registry+"/config.json")
		// A cargo that has the sparse index no longer reads the large one in git.
		if !sparse || !strings.HasPrefix(registry, "github.com-") {
			seed.Copies = append(seed.Copies, "registry/index/"+registry+"/.git")
		}
	}
	for _, m := range regexp.MustCompile(`name = "(.+)"\nversion = "(.+)"\nsource = "([^"?#]+)`).FindAllStringSubmatch(lock, -1) {
		name, version, source := m[1], m[2], m[3]
		if strings.HasPrefix(source, "git+") {
			// A repository's directory is its name, a hyphen and a hash.
			prefix := strings.ToLower(strings.TrimSuffix(path.Base(source), ".git")) + "-"
			for _, repository := range repositories {
				if strings.HasPrefix(strings.ToLower(repository), prefix) {
					seed.Copies = append(seed.Copies, "git/db/"+repository)
				}
			}
			continue
		}
		for _, registry := range registries {
			seed.Copies = append(seed.Copies, "registry/cache/"+registry+"/"+name+"-"+version+".crate",
				"registry/index/"+registry+"/.cache/"+indexPath(strings.ToLower(name)))
		}
	}
	return seed
}

// indexPath is where a registry's index describes a crate.
func indexPath(name string) string {
	switch len(name) {
	case 1:
		return "1/" + name
	case 2:
		return "2/" + name
	case 3:
		return "3/" + name[:1] + "/" + name
	}
	return name[:2] + "/" + name[2:4] + "/" + name
}

func subdirectories(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // mostly there is no such directory
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

// readLockFiles joins the files of this name at the workspace's top, one level
// below it, and on the way to the current directory.
func readLockFiles(s sandbox.Spec, name string) string {
	const maxLength = 4 << 20
	var dirs []string
	for _, w := range s.Workspaces {
		dirs = append(dirs, w.Dir)
		for _, dir := range subdirectories(w.Dir) {
			dirs = append(dirs, filepath.Join(w.Dir, dir))
		}
	}
	for dir := s.Dir; s.InWorkspace(dir) && !slices.Contains(dirs, dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	var text strings.Builder
	for _, dir := range dirs {
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			_, _ = io.CopyN(&text, file, int64(maxLength-text.Len())) // it ends with io.EOF
		}
		file.Close()
	}
	return text.String()
}
