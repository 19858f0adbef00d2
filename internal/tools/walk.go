package tools

import (
	"context"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
)

// walk visits what lies up to depth levels below dir, in the order of the names,
// until visit returns false. A negative depth has no limit. Each entry comes with
// its paths from the workspace and from dir. Neither symlinks nor .git are entered.
func (t *toolbox) walk(ctx context.Context, dir string, depth int, visit func(file, below string, entry fs.DirEntry) bool) error {
	var enter func(current, prefix string, depth int) (bool, error)
	enter = func(current, prefix string, depth int) (bool, error) {
		entries, err := t.readDir(current)
		if err != nil && prefix == "" {
			return false, api.Errorf(gate.PermissionDenied, "cannot list %s: %v. Name another directory.", t.show(current), api.Cause(err))
		}
		for _, entry := range entries {
			if entry.Name() == ".git" {
				continue
			}
			file, below := strings.TrimPrefix(current+"/"+entry.Name(), "./"), prefix+entry.Name()
			if !visit(file, below, entry) {
				return false, nil
			}
			if entry.IsDir() && depth != 1 {
				if more, err := enter(file, below+"/", depth-1); !more {
					return false, err
				}
			}
		}
		return ctx.Err() == nil, ctx.Err()
	}
	_, err := enter(dir, "", depth)
	return err
}

// readDir lists a directory of the mount, from the kernel's cache as a rule.
func (t *toolbox) readDir(dir string) ([]fs.DirEntry, error) {
	fd, err := unix.Openat2(int(t.mount.Fd()), dir, &unix.OpenHow{
		Flags:   unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), t.mount.Name()+"/"+dir)
	defer f.Close()
	entries, err := f.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}
