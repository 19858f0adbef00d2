package gitrepo

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// The settings that matter here.
const (
	excludesFile   = "core.excludesfile"
	hooksPath      = "core.hookspath"
	fileMode       = "core.filemode"
	objectFormat   = "extensions.objectformat"
	refStorage     = "extensions.refstorage"
	worktreeConfig = "extensions.worktreeconfig"
	include        = "include.path"
	includeIf      = "includeif.path"
)

// maxConfigFiles ends a cycle of includes.
const maxConfigFiles = 64

type option struct{ key, condition, value string }

func last(options []option, key string) (value string) {
	for _, o := range options {
		if o.key == key {
			value = o.value
		}
	}
	return value
}

// enabled reads a boolean as git does. A key with no value is true.
func enabled(options []option, key string) (on bool) {
	for _, o := range options {
		if o.key == key {
			on = !isFalse(o.value)
		}
	}
	return on
}

func isFalse(value string) bool {
	return slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(value))
}

// userFiles is where git looks outside any repository.
type userFiles struct {
	home    string
	configs []string // later over earlier
	ignore  string   // the default for core.excludesFile
}

func findUserFiles() userFiles {
	user := userFiles{home: os.Getenv("HOME")}
	xdg := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(user.home, ".config"))
	user.ignore = filepath.Join(xdg, "git", "ignore")
	var configs []string
	if off := os.Getenv("GIT_CONFIG_NOSYSTEM"); off == "" || isFalse(off) {
		configs = append(configs, cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"))
	}
	if global, ok := os.LookupEnv("GIT_CONFIG_GLOBAL"); ok {
		configs = append(configs, global)
	} else {
		configs = append(configs, filepath.Join(xdg, "git", "config"), filepath.Join(user.home, ".gitconfig"))
	}
	for _, path := range configs {
		if filepath.IsAbs(path) {
			user.configs = append(user.configs, filepath.Clean(path))
		}
	}
	if !filepath.IsAbs(user.ignore) {
		user.ignore = ""
	}
	return user
}

func (u userFiles) expand(path string) string {
	if strings.HasPrefix(path, "~/") {
		return u.home + path[1:]
	}
	return path
}

// eachOption visits the repository's settings in git's order, with the path of
// the file that holds each.
func (r *Repo) eachOption(each func(file string, o option)) {
	files := 0
	var visit func(path string, options []option)
	load := func(path string) { visit(path, r.configs.at(&r.disk, path, parseConfig)) }
	visit = func(path string, options []option) {
		for _, o := range options {
			each(path, o)
			if files < maxConfigFiles && (o.key == include || o.key == includeIf && r.meets(o.condition, path)) {
				files++
				load(from(parent(path), r.user.expand(o.value)))
			}
		}
	}
	for _, path := range r.user.configs {
		load(path)
	}
	visit(child(r.commonDir, "config"), r.options)
	if enabled(r.options, worktreeConfig) {
		load(child(r.gitDir, "config.worktree"))
	}
}

// globalIgnore returns the path that core.excludesFile names, or "".
func (r *Repo) globalIgnore() string {
	result := r.user.ignore
	r.eachOption(func(_ string, o option) {
		if o.key == excludesFile {
			result = r.user.expand(o.value)
		}
	})
	if result == "" {
		return ""
	}
	return from(r.top, result)
}

// ReferencedPaths returns the absolute paths of the hook directories that git uses for
// the repository, and of the files that its configuration includes.
func (r *Repo) ReferencedPaths() (hooks, includes []string) {
	hooks = []string{child(r.commonDir, "hooks")}
	r.eachOption(func(file string, o option) {
		switch o.key {
		case hooksPath:
			hooks = append(hooks, from(r.top, r.user.expand(o.value)))
		case include, includeIf:
			includes = append(includes, from(parent(file), r.user.expand(o.value)))
		}
	})
	return hooks, includes
}

// Dirs returns the repository's git directory, and the one that it shares with
// other worktrees. Both are absolute.
func (r *Repo) Dirs() (gitDir, commonDir string) { return r.gitDir, r.commonDir }

// meets evaluates the condition of an includeIf in the config file at path.
func (r *Repo) meets(condition, path string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	subject := r.gitDir
	switch kind {
	case "onbranch":
		var onBranch bool
		if subject, onBranch = strings.CutPrefix(r.ref("HEAD"), "ref: "+branches); !onBranch {
			return false
		}
	case "gitdir", "gitdir/i":
		pattern = r.user.expand(pattern)
		if strings.HasPrefix(pattern, "./") {
			pattern = parent(path) + pattern[1:]
		} else if !filepath.IsAbs(pattern) {
			pattern = "/**/" + pattern
		}
	default:
		return false
	}
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	if kind == "gitdir/i" {
		pattern, subject = strings.ToLower(pattern), strings.ToLower(subject)
	}
	// git has no {a,b}.
	return doublestar.MatchUnvalidated(strings.ReplaceAll(pattern, "{", `\{`), subject)
}
