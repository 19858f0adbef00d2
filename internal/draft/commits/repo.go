package commits

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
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
	"guardfs/internal/gitrepo"
)

// Repo is one repository, as it was when the draft began and as it is now on each side.
type Repo struct {
	snapshot.Repo
	Base, Draft, Real state
	// Objects runs in the real work tree. It reads both sides' objects, and writes to neither.
	Objects plumbing.Objects
	// Git is the real repository's.
	Git plumbing.Git

	draft               *draft.Draft
	stand               *stand // of the draft's
	format              string
	realDir, realCommon string
	// inner are the repositories inside this one, and replayed has the new name of each commit that was.
	inner    []*Repo
	replayed map[id]id
}

// ErrGone means that the real directory no longer has the repository.
var ErrGone = errors.New("the repository has been removed from the real directory")

// Open reads a repository on both sides. Temp is an empty directory, and inner the repositories that are open already.
func Open(g plumbing.Git, d *draft.Draft, repos *gitrepo.Repos, known draft.Repo, temp string, inner []*Repo) (r *Repo, err error) {
	actual := repos.WithTop(string(known.Top))
	if actual == nil {
		return nil, ErrGone
	}
	r = &Repo{Repo: known.Repo, draft: d, Git: g.In(actual.Top()), replayed: map[id]id{}}
	r.inner = slices.DeleteFunc(slices.Clone(inner), func(other *Repo) bool { return !containment.Within(string(r.Top), string(other.Top)) })
	r.realDir, r.realCommon = actual.Dirs()
	r.Objects = plumbing.Objects{Git: r.Git.With("GIT_OBJECT_DIRECTORY=" + temp + "/objects"), Temp: temp}
	if r.format, err = r.Git.Ask("rev-parse", "--show-object-format"); err != nil {
		return nil, err
	}
	if r.Real, err = read(plumbing.Objects{Git: r.Git}); err != nil {
		return nil, err
	}
	if r.stand, err = r.copyState(d.View(), "draft"); err != nil {
		return nil, err
	}
	if err := r.gatherObjects(); err != nil {
		return nil, err
	}
	if r.Draft, err = read(r.stand.Objects); err != nil {
		return nil, fmt.Errorf("the draft's repository cannot be read: %w", err)
	} else if known.Start != nil {
		r.Base = *known.Start
		return r, nil
	}
	base, err := r.copyState(d.Base(), "base")
	if err == nil {
		r.Base, err = read(base.Objects)
	}
	return r, err
}

// gatherObjects makes the temporary store. The draft's own objects can stand for no
// other: the loose ones come last, and its packs get new indexes.
func (r *Repo) gatherObjects() error {
	temp, err := os.OpenRoot(r.Objects.Temp)
	if err != nil {
		return err
	}
	defer temp.Close()
	stores := []string{r.realCommon + "/objects"}
	if base := r.draft.BaseDir(); base != "" {
		stores = append(stores, path.Join(base, string(r.GitDir), "objects"))
	}
	if drafted, err := snapshot.Below(r.draft.Upper(), string(r.GitDir)+"/objects"); err == nil {
		defer drafted.Close()
		isObject := func(file string) bool {
			return gitrepo.ObjectStore("/.git/objects/"+file) != "" && (path.Ext(file) == ".pack" || path.Dir(file) != "pack")
		}
		if err := snapshot.Into(temp, "drafted", drafted, snapshot.Regular(snapshot.Link, isObject)); err != nil {
			return err
		}
		packs, _ := fs.Glob(temp.FS(), "drafted/pack/*.pack") // the pattern is sound
		for _, pack := range packs {
			if _, err := r.Git.Ask("index-pack", r.Objects.Temp+"/"+pack); err != nil {
				return fmt.Errorf("the draft's repository cannot be read: %w", err)
			}
		}
		stores = append(stores, r.Objects.Temp+"/drafted")
	}
	return errors.Join(temp.MkdirAll("objects/info", 0o700), temp.MkdirAll("objects/pack", 0o700),
		temp.WriteFile("objects/info/alternates", []byte(strings.Join(stores, "\n")+"\n"), 0o600))
}

// pack writes what the wanted objects need, and a repository in that state lacks, to a file. It returns nil if that is nothing.
func (r *Repo) pack(wanted []id, has state) (*os.File, error) {
	var revisions strings.Builder
	for _, one := range wanted {
		if one != "" {
			revisions.WriteString(string(one) + "\n")
		}
	}
	if revisions.Len() == 0 {
		return nil, nil
	} else if has.Head != "" {
		fmt.Fprintf(&revisions, "^%s\n^%[1]s^{tree}\n", has.Head)
	}
	for _, one := range has.Refs {
		revisions.WriteString("^" + string(one) + "\n")
	}
	f, err := os.CreateTemp(r.Objects.Temp, "pack")
	if err != nil {
		return nil, err
	}
	var header [12]byte
	if err = r.Objects.Pipe(strings.NewReader(revisions.String()), f, "pack-objects", "--revs", "--stdout", "-q"); err == nil {
		_, err = f.ReadAt(header[:], 0)
	}
	if err == nil {
		_, err = f.Seek(0, io.SeekStart)
	}
	if err != nil || [4]byte(header[8:]) == [4]byte{} {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Name returns what the repository calls a path of the workspace.
func (r *Repo) Name(file string) string { return strings.TrimPrefix(file, string(r.Top)+"/") }

// Path is the reverse of Name.
func (r *Repo) Path(name string) string { return path.Join(string(r.Top), name) }

// RealStands reports whether the real HEAD is still where it was.
func (r *Repo) RealStands(repos *gitrepo.Repos) bool {
	now := repos.WithTop(string(r.Top))
	if now == nil {
		return false
	}
	_, at := now.Head()
	return id(at) == r.Real.Head
}

// Stashed returns the draft's new stashes, the latest first.
func (r *Repo) Stashed() []plumbing.ID {
	return slices.DeleteFunc(slices.Clone(r.Draft.Stashes), func(one id) bool { return slices.Contains(r.Base.Stashes, one) })
}

// StashedNames returns the names at which those have taken something out.
func (r *Repo) StashedNames() (names []string, _ error) {
	for _, stash := range r.Stashed() {
		c, err := r.parse(stash)
		if err != nil || len(c.parents) == 0 {
			return nil, err
		}
		changed, err := r.Objects.Changed("diff-tree", string(c.parents[0]), string(stash))
		if err != nil {
			return nil, err
		}
		for _, e := range changed {
			names = append(names, string(e.Path))
		}
		if len(c.parents) > 2 { // which has the untracked files
			untracked, err := r.Objects.Entries(c.parents[2])
			if names = slices.AppendSeq(names, maps.Keys(untracked)); err != nil {
				return nil, err
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (r *Repo) isAncestor(older, newer id) (bool, error) {
	if older == "" || newer == "" {
		return older == "", nil
	}
	_, is, err := r.Objects.Query("merge-base", "--is-ancestor", string(older), string(newer))
	return is, err
}

// Touches returns the paths that the draft's commits and its staging change.
func (r *Repo) Touches() (files []string, _ error) {
	var trees [2]id
	for i, s := range [...]state{r.Base, r.Draft} {
		var err error
		if trees[i], err = r.indexTree(s); err != nil {
			return nil, err
		}
	}
	changed, err := r.Objects.Changed("diff-tree", string(trees[0]), string(trees[1]))
	for _, e := range changed {
		files = append(files, r.Path(string(e.Path)))
	}
	return files, err
}

func (r *Repo) indexTree(s state) (id, error) {
	tree, err := r.Objects.Tree(s.Head)
	if err != nil {
		return "", err
	}
	return r.Objects.Edit(tree, s.Staged)
}

// Live reports whether the draft still has a repository's git directory.
func Live(d *draft.Draft, known draft.Repo) bool {
	head, _ := filestate.Look(d.View(), string(known.GitDir)+"/HEAD")
	link, _ := filestate.Look(d.View(), path.Join(string(known.Top), ".git"))
	return head.IsFile() && link.Exists()
}

// step returns a Step about a name in the repository.
func (r *Repo) step(name, reason string) api.Step {
	return api.Step{Action: api.Skip, Path: api.Path(r.Path(name)), Type: api.Regular, Reason: reason, Conflict: true}
}
