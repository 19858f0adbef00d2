package tools

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"io/fs"
	"slices"
	"strings"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control/client"
)

const maxEntries = 1000

type editorCommand string

func (editorCommand) choices() []string { return []string{"view", "create", "str_replace", "insert"} }

type editorArgs struct {
	Command    editorCommand `json:"command"`
	Path       api.Path      `json:"path"`
	ViewRange  []int         `json:"view_range,omitempty" jsonschema:"view: [first, last] line, counting from 1; a last of -1 is the end"`
	FileText   *string       `json:"file_text,omitempty" jsonschema:"create: the content"`
	Old        *string       `json:"old_str,omitempty" jsonschema:"str_replace: exact text to replace, without line numbers"`
	New        *string       `json:"new_str,omitempty" jsonschema:"str_replace: the new text (default: none); insert: the lines"`
	InsertLine *count        `json:"insert_line,omitempty" jsonschema:"insert: the line to insert after; 0 is the top"`
	InsertText *string       `json:"insert_text,omitempty" jsonschema:"insert: the lines, in place of new_str"`
}

func (t *toolbox) editor(ctx context.Context, args editorArgs) (string, error) {
	switch args.Command {
	case "create":
		if args.FileText == nil {
			return "", missing("file_text")
		}
		return t.create(ctx, args.Path, *args.FileText)
	case "str_replace":
		if args.Old == nil {
			return "", missing("old_str")
		}
		return t.replace(ctx, args.Path, api.Edit{Old: *args.Old, New: *cmp.Or(args.New, new(""))}, "")
	case "insert":
		text := cmp.Or(args.InsertText, args.New)
		if args.InsertLine == nil {
			return "", missing("insert_line")
		} else if text == nil {
			return "", missing("new_str")
		}
		return t.change(ctx, args.Path, func(path api.Path) (api.Change, error) {
			return t.insert(ctx, path, int(*args.InsertLine), *text)
		})
	}
	return t.view(ctx, args.Path, args.ViewRange)
}

func (t *toolbox) view(ctx context.Context, given api.Path, lines []int) (string, error) {
	first, limit := 1, defaultLines
	if len(lines) > 0 {
		if len(lines) != 2 || lines[0] < 1 || lines[1] < lines[0] && lines[1] != -1 {
			return "", misuse("view_range is not [first, last]. Give one such as [1, 40] or [41, -1].")
		}
		if first = lines[0]; lines[1] != -1 {
			limit = lines[1] - first + 1
		}
	}
	text, err := t.page(ctx, given, first, limit, "view_range [%d, -1]")
	if !hasCode(err, gate.NotRegularFile) {
		return text, err
	}
	dir, info, _ := t.locate(ctx, given)
	if info.Type != api.Directory {
		return "", err
	}
	found := listing{limit: maxEntries}
	err = t.walk(ctx, dir, 2, func(file, _ string, entry fs.DirEntry) bool {
		if entry.IsDir() {
			return found.add(t.show(file) + "/")
		}
		return t.hides(file) || found.add(t.show(file))
	})
	return found.text("[The directory is empty.]", "View a directory below it."), err
}

func (t *toolbox) create(ctx context.Context, given api.Path, text string) (string, error) {
	return t.change(ctx, given, func(path api.Path) (api.Change, error) {
		done, err := t.files.Write(ctx, path, []byte(text), client.WriteOptions{IfAbsent: true, Show: api.ShowDiff})
		if hasCode(err, gate.NotObserved) || hasCode(err, gate.StaleVersion) {
			if info, _ := t.files.Stat(ctx, path); info.Exists {
				err = misuse("%s exists, and create replaces nothing. View it, then use str_replace or the write tool.", given)
			}
		}
		return done, err
	})
}

// insert adds lines to a file. A line number means something only in the version
// that the model saw, so the read that insert needs must not count as the model's.
func (t *toolbox) insert(ctx context.Context, path api.Path, after int, text string) (api.Change, error) {
	content, err := t.aside().ReadText(ctx, path)
	if err != nil {
		return api.Change{}, err
	}
	// An edit that cannot match asks for the gate's verdict, and changes nothing.
	if _, err := t.files.Edit(ctx, path, api.Edit{Old: rand.Text()}, client.WriteOptions{}); !hasCode(err, gate.EditNotFound) {
		return api.Change{}, err
	}
	changed, err := insertAfter(content.Bytes, after, text)
	if err != nil {
		return api.Change{}, err
	}
	return t.files.Write(ctx, path, changed, client.WriteOptions{IfVersion: content.Version, Show: api.ShowDiff})
}

// insertAfter adds whole lines, with the line ending of the file's first line.
func insertAfter(content []byte, after int, text string) ([]byte, error) {
	at, lines := 0, 0
	for line := range bytes.Lines(content) {
		if lines == after {
			break
		}
		at, lines = at+len(line), lines+1
	}
	if lines < after {
		return nil, misuse("the file ends at line %d. Give an insert_line from 0 to that.", lines)
	}
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if at > 0 && content[at-1] != '\n' {
		text = "\n" + strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
	}
	if end := bytes.IndexByte(content, '\n'); end > 0 && content[end-1] == '\r' {
		text = strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace(text)
	}
	return slices.Concat(content[:at], []byte(text), content[at:]), nil
}
