package commits

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/draft"
	"guardfs/internal/draft/snapshot"
	"guardfs/internal/git/plumbing"
)

type (
	id    = plumbing.ID
	state = draft.GitState
)

const stashRef = "refs/stash"

// read asks git for a repository's state.
func read(o plumbing.Objects) (s state, err error) {
	branch, err := o.Branch()
	if err == nil {
		s.Head, err = o.Resolve("HEAD")
	}
	if err != nil {
		return s, err
	}
	s.Branch, s.Refs = api.Path(branch), map[api.Path]id{}
	refs, err := o.Ask("for-each-ref", "--format=%(objectname) %(refname) %(symref)")
	if err != nil {
		return s, err
	}
	for line := range strings.Lines(refs) {
		if words := strings.Split(strings.TrimSuffix(line, "\n"), " "); words[2] == "" {
			s.Refs[api.Path(words[1])] = id(words[0])
		}
	}
	if top := s.Refs[stashRef]; top != "" {
		delete(s.Refs, stashRef)
		list, err := o.Ask("rev-list", "--walk-reflogs", stashRef)
		if s.Stashes = api.Convert[id](strings.Fields(list)); err != nil || len(s.Stashes) == 0 {
			s.Stashes = []id{top}
		}
	}
	head := s.Head
	if head == "" {
		if head, err = o.Tree(""); err != nil {
			return s, err
		}
	}
	s.Staged, err = o.Changed("diff-index", "--cached", "--ita-invisible-in-index", string(head))
	return s, err
}

// stateFiles are the names in a git directory that its state is read from.
var stateFiles = []string{"HEAD", "index", "logs", "packed-refs", "refs", "reftable", "shallow"}

func isStateFile(file string) bool {
	top, _, _ := strings.Cut(file, "/")
	return (slices.Contains(stateFiles, top) || strings.HasPrefix(top, "sharedindex.")) && path.Ext(file) != ".lock"
}

// stand is a repository of guardfs's own, with another's refs and index.
type stand struct {
	plumbing.Objects
	dir string
	// from has what each file was copied from.
	from map[string]filestate.State
}

// copyState makes a stand for the git directory below a root.
func (r *Repo) copyState(root *containment.Root, name string) (*stand, error) {
	s := &stand{dir: r.Objects.Temp + "/" + name, from: map[string]filestate.State{}}
	s.Objects = plumbing.Objects{Git: r.Objects.In(s.dir).With("GIT_DIR=" + s.dir), Temp: r.Objects.Temp}
	from, err := snapshot.Below(root, string(r.GitDir))
	if err != nil {
		return nil, err
	}
	defer from.Close()
	if err := os.MkdirAll(s.dir+"/refs", 0o700); err != nil {
		return nil, err
	}
	to, err := containment.OpenRoot(s.dir)
	if err != nil {
		return nil, err
	}
	defer to.Close()
	copier := snapshot.Copier{From: from, To: to, Choose: snapshot.Regular(snapshot.Copy, isStateFile),
		Copied: func(file string, original, _ filestate.State) { s.from[file] = original }}
	if err := copier.Tree(); err != nil {
		return nil, err
	}
	config := "[core]\nrepositoryFormatVersion = 1\nbare = true\nlogAllRefUpdates = true\n[extensions]\nobjectFormat = " + r.format + "\n"
	if _, ok := s.from["reftable/tables.list"]; ok {
		config += "refStorage = reftable\n"
	}
	return s, os.WriteFile(s.dir+"/config", []byte(config), 0o600)
}

// underWay names the operation that a git directory is in the middle of, or returns "".
func underWay(has func(name string) bool) string {
	for _, sign := range [...][2]string{
		{"rebase-apply/applying", "am"}, {"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
		{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"}, {"BISECT_LOG", "bisect"},
	} {
		if has(sign[0]) {
			return sign[1]
		}
	}
	return ""
}

func (r *Repo) settledInDraft() error {
	if operation := underWay(func(name string) bool {
		found, _ := filestate.Look(r.draft.View(), string(r.GitDir)+"/"+name)
		return found.Exists()
	}); operation != "" {
		return r.refusal("git %s is under way in the draft. Finish or abort it there", operation)
	}
	return nil
}

func (r *Repo) settledInReal() error {
	if operation := underWay(func(name string) bool {
		_, err := os.Lstat(r.realDir + "/" + name)
		return err == nil
	}); operation != "" {
		return r.refusal("git %s is under way in the real directory. Retry when it is over", operation)
	}
	return nil
}

func (r *Repo) refusal(format string, args ...any) error {
	if r.Top != "." {
		return api.Errorf(api.BadRequest, "in %s, %s.", r.Top, fmt.Sprintf(format, args...))
	}
	return api.Errorf(api.BadRequest, format+".", args...)
}

// BranchName returns a branch as people call it.
func BranchName(ref api.Path) string {
	if ref == "" {
		return "a detached HEAD"
	}
	return api.Path(strings.TrimPrefix(string(ref), "refs/heads/")).String()
}
