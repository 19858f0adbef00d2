package tools

import (
	"cmp"
	"context"
	"io/fs"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"guardfs/gate"
	"guardfs/internal/api"
)

const (
	defaultMatches = 200
	maxPattern     = 1024
	// maxAlternatives bounds the commas in a pattern: each {a,b} doubles the work.
	maxAlternatives = 16
)

type globArgs struct {
	Pattern string   `json:"pattern" jsonschema:"such as **/*.go or src/*.{js,ts}; * stays in one directory, ** crosses any number"`
	Path    api.Path `json:"path,omitempty" jsonschema:"directory that the pattern starts in (default: the current one)"`
	Limit   count    `json:"limit,omitempty" jsonschema:"most paths to return (default 200)"`
}

func (t *toolbox) glob(ctx context.Context, args globArgs) (string, error) {
	if len(args.Pattern) > maxPattern || strings.Count(args.Pattern, ",") > maxAlternatives {
		return "", api.Errorf(gate.TooLarge, "the pattern is over %d bytes or %d commas. Split it into several calls.", maxPattern, maxAlternatives)
	}
	if args.Pattern == "" || !doublestar.ValidatePattern(args.Pattern) {
		return "", misuse("%q is not a glob pattern. Close each [ and {, as in **/*.{js,ts}.", args.Pattern)
	}
	start := args.where()
	_, pattern := doublestar.SplitPattern(args.Pattern)
	dir, info, err := t.locate(ctx, start)
	if err != nil {
		return "", err
	}
	if info.Type != api.Directory {
		return "", api.Errorf(gate.NotDirectory, "%s is not a directory. Start the pattern in one.", start)
	}

	found := listing{limit: args.Limit.or(defaultMatches)}
	_, err = t.match(ctx, dir, pattern, func(file string) bool { return t.hides(file) || found.add(t.show(file)) })
	return found.text("No file matches.", "Narrow the pattern, or raise limit."), err
}

// match visits the files that a pattern matches below dir, for as long as visit
// wants more. Up to any **, it enters only the directories that match.
func (t *toolbox) match(ctx context.Context, dir, pattern string, visit func(file string) bool) (more bool, err error) {
	first, rest, nested := strings.Cut(pattern, "/")
	// The slash may be inside braces.
	nested = nested && !strings.Contains(first, "**") && doublestar.ValidatePattern(first)
	depth := strings.Count(pattern, "/") + 1
	if nested {
		depth = 1
	} else if strings.Contains(pattern, "**") {
		depth = -1
	}
	// Most patterns end in an extension, which is far cheaper to test.
	suffix := pattern[strings.LastIndexAny(pattern, `*?]}\/`)+1:]
	more = true
	err = t.walk(ctx, dir, depth, func(file, below string, entry fs.DirEntry) bool {
		switch {
		case nested && entry.IsDir() && doublestar.MatchUnvalidated(first, below):
			more, _ = t.match(ctx, file, rest, visit) // one that cannot be listed is passed over
		case !nested && !entry.IsDir() && strings.HasSuffix(below, suffix) && doublestar.MatchUnvalidated(pattern, below):
			more = visit(file)
		}
		return more && ctx.Err() == nil
	})
	return more, cmp.Or(err, ctx.Err())
}
