package tools

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
)

const (
	maxContext = 100
	// maxWhole is the largest file that ripgrep may read whatever it holds. It reads
	// past NULs in a file that is named, and loads a whole one to match across lines.
	maxWhole = 64 << 20
)

type grepOutput string

func (grepOutput) choices() []string { return []string{"content", "files", "count"} }

type grepArgs struct {
	Pattern    string     `json:"pattern" jsonschema:"regular expression, in ripgrep's syntax"`
	Path       api.Path   `json:"path,omitempty" jsonschema:"file or directory to search (default: the current directory)"`
	Glob       string     `json:"glob,omitempty" jsonschema:"search only files that match, such as *.go or src/** (from path); a leading ! excludes"`
	Output     grepOutput `json:"output,omitempty" jsonschema:"content: path:line:text (default); files: paths; count: path:count"`
	Context    count      `json:"context,omitempty" jsonschema:"lines to show around each match"`
	IgnoreCase bool       `json:"ignore_case,omitempty"`
	Literal    bool       `json:"literal,omitempty" jsonschema:"take the pattern as plain text"`
	Multiline  bool       `json:"multiline,omitempty" jsonschema:"let a match span lines; in a directory, skips files over 64 MiB"`
	Ignored    bool       `json:"include_ignored,omitempty" jsonschema:"also search files that .gitignore excludes"`
	Limit      count      `json:"limit,omitempty" jsonschema:"most lines to return (default 200)"`
}

// flags gives every value in one word with its flag, so none can pass for a flag.
func (a grepArgs) flags() []string {
	// --no-config: a configuration file can name a program to run, with --pre.
	flags := []string{"--no-config", "--no-follow", "--no-messages", "--no-ignore-messages", "--no-require-git", "--hidden",
		"--color=never", "--no-heading", "--with-filename", "--null", "--line-number", "--no-context-separator",
		"--max-columns=" + strconv.Itoa(maxLine), "--max-columns-preview", "--regexp=" + a.Pattern}
	for flag, wanted := range map[string]bool{
		"--glob=" + a.Glob:                          a.Glob != "",
		"--context=" + strconv.Itoa(int(a.Context)): a.Context > 0,
		"--files-with-matches":                      a.Output == "files",
		"--count":                                   a.Output == "count",
		"--ignore-case":                             a.IgnoreCase,
		"--fixed-strings":                           a.Literal,
		"--multiline":                               a.Multiline,
		"--max-filesize=" + strconv.Itoa(maxWhole):  a.Multiline,
		"--no-ignore":                               a.Ignored,
	} {
		if wanted {
			flags = append(flags, flag)
		}
	}
	return append(flags, "--glob=!.git")
}

func (t *toolbox) grep(ctx context.Context, args grepArgs) (string, error) {
	switch {
	case len(args.Pattern) > maxOutput || len(args.Glob) > maxPattern:
		return "", api.Errorf(gate.TooLarge, "the pattern is over %d bytes, or the glob over %d. Shorten it.", maxOutput, maxPattern)
	case strings.ContainsRune(args.Pattern+args.Glob, 0):
		return "", misuse("a pattern cannot hold a NUL. Leave it out.")
	case args.Context > maxContext:
		return "", misuse("context is over %d. Lower it, or use read.", maxContext)
	}
	start, info, err := t.locate(ctx, cmp.Or(args.Path, "."))
	switch {
	case err != nil:
		return "", err
	case info.Type != api.Directory && info.Type != api.Regular:
		return "", api.Errorf(gate.NotRegularFile, "%s is neither a file nor a directory. Search another path.", args.Path)
	case info.Type == api.Regular && t.hides(start):
		return "", api.Errorf(gate.SandboxDenied, "%s is hidden from this session. Ask the user for what you need from it.", args.Path)
	}
	program, err := t.ripgrep()
	if err != nil {
		return "", err
	}

	search, stop := context.WithCancel(ctx)
	defer stop()
	// ripgrep takes a glob as relative to where it runs.
	dir, name := start, "."
	if info.Type == api.Regular {
		dir, name = filepath.Split(start)
	}
	rg := exec.CommandContext(search, program, append(args.flags(), "--", "./"+name)...)
	var text untilNUL
	locate := func(file string) string { return filepath.Join(dir, file) }
	if info.Type == api.Regular && info.Size > maxWhole {
		stream, err := t.aside().Stream(search, api.Path(start), 0)
		if err != nil {
			return "", err
		}
		defer stream.Close()
		text.file, locate = stream, func(string) string { return start }
		rg.Stdin, rg.Args[len(rg.Args)-1] = &text, "-"
	}
	var complaint strings.Builder
	rg.Dir, rg.Stderr = filepath.Join(t.mount.Name(), dir), &complaint
	out, err := rg.StdoutPipe()
	if err == nil {
		err = rg.Start()
	}
	if err != nil {
		return "", api.Errorf(gate.IOError, "cannot start ripgrep: %v. Ask the user to reinstall it.", api.Cause(err))
	}
	found := t.matches(out, locate, args)
	if found.more {
		stop()
	}
	// Status 1 is no match. Status 2 with no complaint is a file that could not be opened.
	err = rg.Wait()
	said := strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(complaint.String())), func(line string) bool {
		return strings.HasPrefix(line, "guardfs: ") // It would name a hidden file.
	}), "")
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case found.lines == 0 && said != "":
		return "", misuse("ripgrep says: %s\nCorrect the pattern or the glob, or set literal.", clip(strings.TrimSpace(said)))
	case !found.more && !rg.ProcessState.Exited():
		return "", api.Errorf(gate.IOError, "ripgrep did not finish (%v). Search a smaller path.", err)
	case !found.more && text.err != nil && !errors.Is(text.err, errNUL) && !errors.Is(text.err, io.EOF):
		return "", errCutOff()
	case errors.Is(text.err, errNUL) && found.lines == 0:
		return "", api.Errorf(gate.NotText, "%s is over %d MiB and binary, and has no match before its first NUL byte. Search the rest with another program.", args.Path, maxWhole>>20)
	case errors.Is(text.err, errNUL):
		found.add("[The search ended at the file's first NUL byte.]")
	}
	return found.text("No match.", "Narrow the search, or raise limit."), nil
}

// matches turns ripgrep's records, each a path, a NUL and the rest of a line,
// into a listing. Files arrive in any order, and are sorted. locate turns
// ripgrep's path into the workspace's.
func (t *toolbox) matches(from io.Reader, locate func(file string) string, args grepArgs) *listing {
	type match struct{ file, rest string }
	var all []match
	found := &listing{limit: args.Limit.or(defaultMatches)}
	// Twice the room, so that the listing is the one to find itself full.
	for in, size := bufio.NewReader(from), 0; len(all) <= found.limit && size <= 2*maxOutput; {
		file, err := in.ReadString(0)
		// Only the notice of a match in a binary file has no NUL.
		if errors.Is(err, io.EOF) && strings.Contains(file, ": binary file matches") {
			found.add("The file is binary, and matches.")
		}
		if err != nil {
			break
		}
		// Such a notice may also precede a path.
		if notice := strings.LastIndex(file, "\n./"); notice >= 0 && strings.Contains(file[:notice], "binary file") {
			file = file[notice+1:]
		}
		m := match{file: locate(strings.TrimSuffix(file, "\x00"))}
		if args.Output != "files" {
			line, _ := in.ReadString('\n')
			m.rest = clip(":" + strings.TrimRight(line, "\r\n"))
		}
		all, size = append(all, m), size+len(m.rest)+1
	}
	slices.SortStableFunc(all, func(a, b match) int { return strings.Compare(a.file, b.file) })
	for _, m := range all {
		found.add(t.show(m.file) + m.rest)
	}
	return found
}

// ripgrep finds rg on the PATH, but never in the workspace, as in node_modules/.bin.
func (t *toolbox) ripgrep() (string, error) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		program, err := filepath.EvalSymlinks(dir + "/rg")
		if err != nil || !filepath.IsAbs(dir) || containment.Within(t.place.Workspace, program) || containment.Within(t.mount.Name(), program) {
			continue
		}
		// The name stays rg, by which the gate knows a searcher.
		if program, err = exec.LookPath(dir + "/rg"); err == nil {
			return program, nil
		}
	}
	return "", api.Errorf(gate.NotFound, "grep needs ripgrep, and there is no rg on the PATH outside the workspace. Ask the user to install ripgrep; until then use glob and read.")
}
