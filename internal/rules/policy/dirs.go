package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"guardfs/containment"
	"guardfs/internal/api"
)

// readDir expands and resolves a directory named in a policy file. An optional
// one that is unset, relative or missing gives "".
func readDir(text, workspace string, optional bool) (string, error) {
	path, err := expand(text)
	if optional && !filepath.IsAbs(path) {
		return "", nil
	}
	if err == nil {
		path, err = resolveDir(path, workspace)
	}
	if err != nil && optional {
		return "", nil //nolint:nilerr // leaving a root out only narrows the policy
	}
	return path, err
}

// expand replaces a leading ~, $NAME and ${NAME}. $$ is a dollar sign.
func expand(text string) (string, error) {
	if text == "~" || strings.HasPrefix(text, "~/") {
		text = "${HOME}" + text[1:]
	} else if text[0] == '~' {
		return "", fmt.Errorf("%q: only ~ and ~/ expand; write the full path", text)
	}
	var err error
	path := os.Expand(text, func(name string) string {
		if name == "$" {
			return name
		}
		value := os.Getenv(name)
		// "$UNSET/" must not turn into the root directory.
		if value == "" {
			err = fmt.Errorf("%q needs the variable %q, which is not set: set it or remove the entry", text, name)
		}
		return value
	})
	// os.Expand drops bad syntax silently.
	if plain := strings.ReplaceAll(text, "$$", ""); strings.Contains(plain, "${}") ||
		strings.LastIndex(plain, "${") > strings.LastIndex(plain, "}") {
		err = fmt.Errorf("%q has a broken variable: write $NAME or ${NAME}", text)
	}
	return path, err
}

// resolveDir returns the real path of a directory. A relative path starts at
// the workspace.
func resolveDir(path, workspace string) (string, error) {
	if !filepath.IsAbs(path) {
		if workspace == "" {
			return "", fmt.Errorf("%q is relative, and there is no workspace: write the full path", path)
		}
		path = workspace + "/" + path
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%q does not exist: create it, or leave it out", path)
	}
	if err != nil {
		return "", fmt.Errorf("%q: %w: name a directory that you can reach", path, api.Cause(err))
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%q is not a directory: name the directory that holds it", path)
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", fmt.Errorf("%q: %w: name a directory that you can reach", path, api.Cause(err))
	}
	// A repository or an agent could have planted the link.
	if workspace != "" && containment.Within(workspace, filepath.Clean(path)) && !containment.Within(workspace, resolved) {
		return "", fmt.Errorf("%q leads out of the workspace through a symlink: name %q itself if you mean it", path, resolved)
	}
	return resolved, nil
}
