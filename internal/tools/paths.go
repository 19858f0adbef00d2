package tools

import (
	"context"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
)

// Place is where the server runs.
type Place struct {
	// Draft names the draft that the run is in, if any.
	Draft string
	// Workspace and the current directory, Dir, are free of symlinks.
	Workspace, Dir string
	// Relative finds a path in the workspace that is named some other way.
	Relative func(path string) (api.Path, error)
}

// target turns a model's path into the service's. Symlinks, ".." and the
// workspace's edge are left to the daemon.
func (t *toolbox) target(given api.Path) (api.Path, error) {
	path := unquoted(given)
	switch {
	case path == "":
		return "", misuse("the path is empty. Name a file in the workspace.")
	case len(path) >= unix.PathMax:
		return "", api.Errorf(gate.TooLarge, "the path is over %d bytes. Give a shorter one.", unix.PathMax-1)
	case !filepath.IsAbs(path):
		path = t.place.Dir + "/" + path
	}
	for _, root := range []string{t.place.Workspace, t.mount.Name()} {
		if below, ok := strings.CutPrefix(path+"/", root+"/"); ok {
			if below = strings.TrimLeft(strings.TrimSuffix(below, "/"), "/"); below == "" {
				return ".", nil
			}
			return api.Path(below), nil
		}
	}
	// The workspace may have been named through a symlink.
	if inside, err := t.place.Relative(path); err == nil {
		return inside, nil
	}
	return "", api.Errorf(gate.SandboxDenied, "%s is outside the workspace %s. Name a path inside it.", given, api.Path(t.place.Workspace))
}

// unquoted undoes the quotes in which a name that is not plain text was shown.
func unquoted(given api.Path) string {
	if path, err := strconv.Unquote(string(given)); err == nil && api.Path(path).String() == string(given) {
		return path
	}
	return string(given)
}

// locate returns what a model's path leads to, and its path in the workspace
// free of symlinks.
func (t *toolbox) locate(ctx context.Context, given api.Path) (string, api.Info, error) {
	path, err := t.target(given)
	if err != nil {
		return "", api.Info{}, err
	}
	resolved, err := t.files.Resolve(ctx, path)
	if err != nil {
		return "", api.Info{}, err
	}
	info, err := t.files.Stat(ctx, resolved.Path)
	if err == nil && !info.Exists {
		err = api.Errorf(gate.NotFound, "%s does not exist. Check the path, or find it with glob.", given)
	}
	return string(resolved.Path), info, err
}

// show returns a path of the workspace as a model should give it back.
func (t *toolbox) show(file string) string {
	if t.place.Dir != t.place.Workspace {
		if file = filepath.Join(t.place.Workspace, file); containment.Within(t.place.Dir, file) {
			file, _ = filepath.Rel(t.place.Dir, file)
		}
	}
	return api.Path(file).String()
}

func (t *toolbox) hides(file string) bool {
	_, hidden := t.protect.Hidden(file)
	return hidden
}
