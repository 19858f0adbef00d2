package tools

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control/client"
	"guardfs/internal/refusal"
)

const (
	// maxDiff bounds the diff of the model's own change, which it knows already.
	maxDiff = 8 << 10
	// maxNews bounds the diff of someone else's change.
	maxNews = 32 << 10
)

var withDiff = client.WriteOptions{Show: api.ShowDiff}

type writeArgs struct {
	Path    api.Path `json:"path"`
	Content string   `json:"content" jsonschema:"the whole new content"`
}

func (t *toolbox) write(ctx context.Context, args writeArgs) (string, error) {
	return t.change(ctx, args.Path, func(path api.Path) (api.Change, error) {
		return t.files.Write(ctx, path, []byte(args.Content), withDiff)
	})
}

type editArgs struct {
	Path api.Path `json:"path"`
	Old  string   `json:"old_string" jsonschema:"exact text to replace, without line numbers"`
	New  string   `json:"new_string"`
	All  bool     `json:"replace_all,omitempty" jsonschema:"replace every match"`
}

func (t *toolbox) edit(ctx context.Context, args editArgs) (string, error) {
	return t.replace(ctx, args.Path, api.Edit{Old: args.Old, New: args.New, All: args.All}, ", or set replace_all")
}

// replace makes an edit. orAll is the tool's other remedy for several matches.
func (t *toolbox) replace(ctx context.Context, given api.Path, edit api.Edit, orAll string) (string, error) {
	switch edit.Old {
	case "":
		return "", misuse("the text to replace is empty. Quote text from the file.")
	case edit.New:
		return "", misuse("the old and the new text are the same. Change the new one.")
	}
	text, err := t.change(ctx, given, func(path api.Path) (api.Change, error) {
		return t.files.Edit(ctx, path, edit, withDiff)
	})
	if refused, ok := errors.AsType[*api.Error](err); ok && refused.Code == gate.AmbiguousEdit {
		refused.Message = refusal.Fact(refused.Message) + " Quote more of the lines around it" + orAll + "."
	}
	return text, err
}

// change makes one change, and puts its result or its refusal into words.
func (t *toolbox) change(ctx context.Context, given api.Path, do func(api.Path) (api.Change, error)) (string, error) {
	path, err := t.target(given)
	if err != nil {
		return "", err
	}
	t.changing.Lock()
	defer t.changing.Unlock()
	done, err := do(path)
	if refused, ok := errors.AsType[*api.Error](err); ok {
		switch {
		case refused.Code == gate.StaleVersion && refused.Diff != "":
			t.catchUp(ctx, path, refused)
		case refused.Code == gate.NotObserved:
			refused.Message = refusal.Fact(refused.Message) + " Read it first, then retry."
		}
	}
	if err != nil {
		return "", err
	}

	name := t.show(string(done.Path))
	summary := fmt.Sprintf("Updated %s.", name)
	if done.Operation == api.Create {
		summary = fmt.Sprintf("Created %s (%d bytes).", name, done.Size)
	} else if done.Replacements > 1 {
		summary = fmt.Sprintf("Updated %s in %d places.", name, done.Replacements)
	}
	if done.Held {
		summary += "\n" + refusal.Held(done.Path, false, t.place.Draft)
	}
	diff, whole := excerpt(done.Diff, maxDiff)
	if !whole || done.Omitted {
		diff += "[The diff is not shown in full. The change is complete.]"
	}
	return summary + "\n" + diff, nil
}

// catchUp adds the change to a stale refusal. If all of it fits, the model knows
// the file again, so the session observes it.
func (t *toolbox) catchUp(ctx context.Context, path api.Path, stale *api.Error) {
	diff, whole := excerpt(stale.Diff, maxNews)
	remedy := "That is only part of the change. Read the file again, then retry."
	// If the file has changed once more, nothing is observed, and the retry brings that news.
	if whole {
		if err := t.files.Observe(ctx, path, stale.Version); err == nil || hasCode(err, gate.StaleVersion) {
			remedy = refusal.CaughtUp
		} else {
			remedy = "Read the file again, then retry."
		}
	}
	stale.Message = refusal.WithChange(stale, diff) + remedy
}

// excerpt returns the hunks of a diff, up to size bytes, and whether they are whole.
func excerpt(diff string, size int) (text string, whole bool) {
	var out strings.Builder
	whole = true
	inHunks := false
	for line := range strings.Lines(diff) {
		if inHunks = inHunks || strings.HasPrefix(line, "@@"); !inHunks {
			continue
		}
		line = strings.TrimSuffix(line, "\n")
		shown := clip(line)
		if out.Len()+len(shown) >= size {
			return out.String(), false
		}
		// A line of context was seen before.
		whole = whole && (shown == line || line[0] == ' ')
		out.WriteString(shown + "\n")
	}
	return out.String(), whole && (inHunks || diff == "")
}
