package commits

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/draft"
	"guardfs/internal/git/plumbing"
)

// Pull plans the real side's newer state into the draft, with the draft's commits on top.
// It returns the changes to the draft's git directory, new objects first.
func (r *Repo) Pull() (j Joined, changes []draft.Change, err error) {
	if err := r.settledInReal(); err != nil {
		return j, nil, err
	} else if j, err = r.join(true); err != nil {
		return j, nil, err
	}
	// A draft that is on its first branch follows a switch.
	branch := r.Draft.Branch
	if branch == r.Base.Branch && (r.Draft.Refs[r.Real.Branch] == r.Base.Refs[r.Real.Branch] || r.Real.Branch == branch) {
		branch = r.Real.Branch
	}
	now, err := r.indexTree(r.Draft)
	if err != nil {
		return j, nil, err
	}
	m, wanted := plumbing.Move{Branch: r.Draft.Branch, Index: [2]id{now, j.Index}}, []id{j.Head, j.Index}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(
		slices.Collect(maps.Keys(r.Base.Refs)), slices.Collect(maps.Keys(r.Real.Refs)), []api.Path{branch})))) {
		to := r.Real.Refs[name]
		if name == branch {
			to = j.Head
		} else if r.Draft.Refs[name] != r.Base.Refs[name] || name == r.Draft.Branch && to == "" {
			continue
		}
		if name != "" && to != r.Draft.Refs[name] && (to == "" || name == branch || r.Draft.Refs[name] != "" || !clashes(r.Draft.Refs, name, to)) {
			m.Refs, wanted = append(m.Refs, plumbing.RefMove{Name: name, From: r.Draft.Refs[name], To: to}), append(wanted, to)
		}
	}
	// What the next merge starts from must be there too.
	start, err := r.indexTree(r.Real)
	// The files land in the order of their times, and no kill may leave a ref without its objects.
	if err == nil {
		err = r.packInStand(append(wanted, r.Real.Head, start))
	}
	if err == nil {
		err = r.moveStand(m, branch, j.Head)
	}
	if err != nil {
		return j, nil, err
	}
	changes, err = r.standChanges()
	return j, changes, err
}

// AfterPull returns what the next merge starts from. A stash that the draft began with never becomes its own.
func (r *Repo) AfterPull() draft.GitState {
	next := r.Real
	next.Stashes = r.Base.Stashes
	return next
}

func (r *Repo) moveStand(m plumbing.Move, branch api.Path, head id) error {
	const why = "guardfs: draft update"
	err := r.stand.Make(m, why)
	switch {
	case err != nil:
	case branch == "" && (head != r.Draft.Head || r.Draft.Branch != ""):
		_, err = r.stand.Ask("update-ref", "-m", why, "--no-deref", "HEAD", string(head))
	case branch != r.Draft.Branch:
		_, err = r.stand.Ask("symbolic-ref", "-m", why, "HEAD", string(branch))
	}
	return err
}

func (r *Repo) packInStand(wanted []id) error {
	pack, err := r.pack(wanted, r.Draft)
	if pack == nil {
		return err
	}
	defer pack.Close()
	if err := os.MkdirAll(r.stand.dir+"/objects/pack", 0o755); err != nil {
		return err
	}
	return r.stand.With("GIT_OBJECT_DIRECTORY="+r.stand.dir+"/objects").Pipe(pack, nil, "index-pack", "--stdin")
}

// standChanges returns what git has changed in the stand, as changes to the draft.
func (r *Repo) standChanges() (changes []draft.Change, _ error) {
	root, err := containment.OpenRoot(r.stand.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	files := slices.Collect(maps.Keys(r.stand.from))
	err = tree.Walk(root, ".", func(file string, entry fuse.DirEntry) bool {
		if _, copied := r.stand.from[file]; entry.Mode == unix.S_IFREG && file != "config" && !copied {
			files = append(files, file)
		}
		return true
	})
	slices.SortFunc(files, func(a, b string) int {
		isObject := func(file string) int { return map[bool]int{true: 0, false: 1}[containment.Within("objects", file)] }
		return cmp.Or(isObject(a)-isObject(b), cmp.Compare(b, a)) // a pack before its index
	})
	for _, file := range files {
		found, inDraft := r.stand.from[file], path.Join(string(r.GitDir), file)
		want, failed := filestate.Look(root, file)
		if err = errors.Join(err, failed); want.Size == found.Size && want.Mtime == found.Mtime {
			continue
		} else if has, _ := filestate.Look(r.draft.View(), inDraft); has.Exists() && containment.Within("objects", file) {
			continue
		}
		changes = append(changes, draft.FromFile(inDraft, found, want, r.stand.dir+"/"+file))
	}
	return changes, err
}

// LargeStore returns the real directory in which git-lfs stores files.
func (r *Repo) LargeStore() string { return r.realCommon + "/lfs/objects" }
