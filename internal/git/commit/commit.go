package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"guardfs/internal/api"
	"guardfs/internal/git/command"
	"guardfs/internal/refusal"
)

// attempts is how often a commit starts again because a file or HEAD changed under it.
const attempts = 8

// Commit is one to be made.
type Commit struct {
	// Dir is in the repository.
	Dir      string
	Messages []string
	Quiet    bool
	// Ask returns the session's work as it is now.
	Ask func() (api.Work, error)
	// Say tells the user something on the way.
	Say func(format string, args ...any)
}

// Plan returns the files that would be committed.
func (c Commit) Plan(work api.Work) (files []api.WorkFile, err error) {
	var tangled, held []string
	for _, f := range work.Files {
		switch f.Share {
		case api.WholeFile, api.SomeLines:
			if files = append(files, f); f.Editors != "" {
				c.Say("note: your lines in %s include changes made to them %s.", f.Name, f.Editors)
			}
		case api.Tangled:
			tangled = append(tangled, fmt.Sprintf("%s (%s)", refusal.Quoted(string(f.Name)), f.Others))
		case api.NoLines:
			c.Say("note: %s is left out. What you changed there is part of uncommitted work done %s.", f.Name, f.Others)
		case api.HeldShare:
			held = append(held, refusal.Quoted(string(f.Name)))
		}
	}
	if held != nil {
		c.Say("note: held changes are left out: %s. To commit them, use git add and git commit.", strings.Join(held, ", "))
	}
	switch {
	case tangled != nil:
		return nil, fmt.Errorf("your changes cannot be told apart from other uncommitted work in %s. Nothing was committed. "+
			"Name the other paths to commit those, and retry this one once that work is committed. To commit both at once, read the file and use git add", strings.Join(tangled, ", "))
	case files == nil && held != nil:
		return nil, fmt.Errorf("session %q has no other uncommitted work there. Nothing was committed", work.Session)
	case files == nil:
		return nil, fmt.Errorf("session %q has no uncommitted work there. See whose the changes are with: guardfs log", work.Session)
	}
	return files, nil
}

// Make makes the commit. If git itself fails, it has said why, and the error is an *exec.ExitError.
func (c Commit) Make(ctx context.Context) error {
	at, err := git{ctx: ctx, dir: c.Dir}.places()
	if err != nil {
		return err
	}
	done, err := takeTurn(ctx, at.gitDir, func() { c.Say("waiting for another guardfs commit to end") })
	if err != nil {
		return err
	}
	defer done()
	index := at.gitDir + "/index"
	own, locked := git{ctx, at.top, at.gitDir + "/" + command.OwnIndex}, git{context.WithoutCancel(ctx), at.top, index + ".lock"}
	if err := lockIndex(ctx, locked.index); err != nil {
		return err
	}
	unlock := func() { os.Remove(locked.index) }
	defer func() { unlock() }()
	defer os.Remove(own.index)

	if err := (git{ctx: ctx, dir: at.top}).settled(at.gitDir); err != nil {
		return err
	}
	base, files, err := c.stage(own, index)
	if err != nil {
		return err
	}
	args := []string{"commit"}
	if c.Quiet {
		args = append(args, "--quiet")
	}
	for _, message := range c.Messages {
		args = append(args, "--message="+message)
	}
	cmd := own.command(args...)
	cmd.Stdin, cmd.Stdout = os.Stdin, os.Stdout
	if err := cmd.Run(); err != nil {
		return err
	}
	if err = catchUp(locked, own.index, index, base, files); err == nil {
		err = os.Rename(locked.index, index)
	}
	if err != nil {
		return fmt.Errorf("the commit was made, but the index does not have it yet: %w. Run git reset -- with the paths that it changed", err)
	}
	unlock = func() {} // the name may be another's lock by now
	return nil
}

// stage fills the temporary index, and returns the commit and the files that this rests on.
func (c Commit) stage(own git, index string) (base string, files []api.WorkFile, err error) {
	say := c.Say
	for range attempts {
		var notes []string
		c.Say = func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
		work, err := c.Ask()
		if err == nil {
			files, err = c.Plan(work)
		}
		var again api.Work
		if err == nil {
			// A file that is being replaced may be missing for a moment, which the second answer shows.
			failure := fill(own, index, work.Head, files)
			if again, err = c.Ask(); err == nil {
				base, err = own.head()
			}
			if err == nil && (base != work.Head || !reflect.DeepEqual(work, again)) {
				continue
			}
			err = cmp.Or(err, failure)
		}
		for _, note := range notes {
			say("%s", note)
		}
		return base, files, err
	}
	return "", nil, errors.New("the files keep changing. Nothing was committed. Retry when they are still")
}

func fill(own git, index, base string, files []api.WorkFile) error {
	// A kill may have left these. The copy spares git from reading every file.
	os.Remove(own.index + ".lock")
	os.Remove(own.index)
	if _, err := copyIndex(index, own.index); err != nil {
		return err
	}
	tree := []string{"read-tree", "--reset", base}
	if base == "" {
		tree = []string{"read-tree", "--empty"}
	}
	if _, err := own.output("", tree...); err != nil {
		return err
	}
	var whole, entries strings.Builder
	for _, f := range files {
		if f.Own == nil {
			whole.WriteString(string(f.Name) + "\x00")
			continue
		}
		entry, err := store(own, f.Name, f.Own)
		if entries.WriteString(entry); err != nil {
			return err
		}
	}
	if _, err := own.output(whole.String(), "update-index", "--add", "--remove", "--replace", "-z", "--stdin"); err != nil || entries.Len() == 0 {
		return err
	}
	_, err := own.output(entries.String(), "update-index", "-z", "--index-info")
	return err
}

// store writes a blob through the path's filters, and returns its line for the index.
func store(g git, name api.Path, blob *api.Blob) (string, error) {
	// Lines from a commit may end otherwise than those from the work tree.
	id, err := g.output(string(blob.Content), "-c", "core.safecrlf=false", "hash-object", "-w", "--stdin", "--path="+string(name))
	return fmt.Sprintf("%s %s\t%s\x00", map[bool]string{true: "100755", false: "100644"}[blob.Executable], id, string(name)), err
}

// catchUp writes the real index, with what has been committed, into its lock file.
func catchUp(locked git, committed, index, base string, files []api.WorkFile) error {
	if exists, err := copyIndex(index, locked.index); err != nil || !exists {
		_, failure := copyIndex(committed, locked.index)
		return cmp.Or(err, failure)
	}
	if base == "" {
		var err error
		if base, err = locked.output("", "hash-object", "-t", "tree", "--stdin"); err != nil {
			return err
		}
	}
	// A hook may have changed the files, or added some.
	changes, err := locked.output("", "diff-tree", "-r", "-z", "--no-renames", base, "HEAD")
	if err != nil {
		return err
	}
	var entries strings.Builder
	for change := range slices.Chunk(strings.Split(strings.TrimSuffix(changes, "\x00"), "\x00"), 2) {
		if fields := strings.Fields(change[0]); len(fields) == 5 { // :MODE MODE ID ID STATUS
			fmt.Fprintf(&entries, "%s %s\t%s\x00", fields[1], fields[3], change[1])
		}
	}
	for _, f := range files {
		if f.Staged != nil {
			entry, err := store(locked, f.Name, f.Staged)
			if entries.WriteString(entry); err != nil {
				return err
			}
		}
	}
	if _, err := locked.output(entries.String(), "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	_, err = locked.output("", "update-index", "-q", "--unmerged", "--refresh")
	return err
}
