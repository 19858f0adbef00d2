package tools

import (
	"context"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/report"
)

const (
	defaultMatches = 200
	maxPattern     = 1024
	// maxAlternatives bounds the commas in a pattern: each {a,b} doubles the work.
	maxAlternatives = 16
)

type globArgs struct {
	Pattern string      `json:"pattern" jsonschema:"such as **/*.go or src/*.{js,ts}; * stays in one directory, ** crosses any number"`
	Path    report.Path `json:"path,omitempty" jsonschema:"directory that the pattern starts in (default: the current one)"`
	Limit   count       `json:"limit,omitempty" jsonschema:"most paths to return (default 200)"`
}

func (t *toolbox) glob(ctx context.Context, args globArgs) (string, error) {
	if len(args.Pattern) > maxPattern || strings.Count(args.Pattern, ",") > maxAlternatives {
		return "", refuse(gate.TooLarge, "the pattern is over %d bytes or %d commas. Split it into several calls.", maxPattern, maxAlternatives)
	}
	if args.Pattern == "" || !doublestar.ValidatePattern(args.Pattern) {
		return "", misuse("%q is not a glob pattern. Close each [ and {, as in **/*.{js,ts}.", args.Pattern)
	}
	start, pattern := string(args.Path), args.Pattern
	// What precedes the first wildcard is a path like any other.
	if base, rest := doublestar.SplitPattern(pattern); path.IsAbs(base) || start == "" {
		start, pattern = base, rest
	} else {
		start, pattern = start+"/"+base, rest
	}
	dir, kind, err := t.locate(ctx, report.Path(start))
	if err != nil {
		return "", err
	}
	if kind != report.Directory {
		return "", refuse(gate.NotDirectory, "%s is not a directory. Start the pattern in one.", report.Path(start))
	}

	found := listing{limit: args.Limit.or(defaultMatches)}
	depth := -1
	if !strings.Contains(pattern, "**") {
		depth = strings.Count(pattern, "/") + 1
	}
	// Most patterns end in an extension, which is far cheaper to test.
	suffix := pattern[strings.LastIndexAny(pattern, `*?]}\/`)+1:]
	err = t.walk(ctx, dir, depth, func(file, below string, entry fs.DirEntry) bool {
		if entry.IsDir() || !strings.HasSuffix(below, suffix) || !doublestar.MatchUnvalidated(pattern, below) {
			return true
		}
		return t.hides(file) || found.add(t.show(file))
	})
	return found.text("No file matches.", "Narrow the pattern, or raise limit."), err
}

// walk visits what lies up to depth levels below dir, in the order of the names,
// until visit returns false. A negative depth has no limit. Each entry comes with
// its paths from the workspace and from dir. Neither symlinks nor .git are entered.
func (t *toolbox) walk(ctx context.Context, dir string, depth int, visit func(file, below string, entry fs.DirEntry) bool) error {
	var enter func(current, prefix string, depth int) (bool, error)
	enter = func(current, prefix string, depth int) (bool, error) {
		entries, err := t.readDir(current)
		if err != nil && prefix == "" {
			return false, refuse(gate.PermissionDenied, "cannot list %s: %v. Name another directory.", t.show(current), cause(err))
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
