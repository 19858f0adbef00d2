package commits

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/internal/disk/tree"
	"guardfs/internal/draft"
	"guardfs/internal/git/plumbing"
)

// Landing is what a draft gives the real repository.
type Landing struct {
	Joined
	// Move is the branch and the index, which an undo takes back.
	Move plumbing.Move
	// Kept has the draft's other refs, under their new names.
	Kept plumbing.Move
}

// Land plans the draft's commits onto the real branch. Unless it is final, nothing is signed.
func (r *Repo) Land(final bool) (l Landing, err error) {
	if l.Joined, err = r.join(final); err != nil {
		return l, err
	}
	now, err := r.indexTree(r.Real)
	if err != nil {
		return l, err
	}
	l.Move = plumbing.Move{Branch: r.Real.Branch, Index: [2]id{now, l.Index}, Refs: []plumbing.RefMove{{Name: cmp.Or(r.Real.Branch, "HEAD"), From: r.Real.Head, To: l.Head}}}
	others := r.Others(r.Draft.Branch == r.Base.Branch)
	if grows, err := r.isAncestor(r.Real.Head, l.Head); err != nil {
		return l, err
	} else if !grows {
		others["replaced"] = r.Real.Head
	}
	if l.Kept = r.keep(others); l.Move.IsEmpty() {
		return l, nil
	}
	return l, r.settledInReal()
}

// AfterLanding returns what the next merge of a draft that stays starts from. Its other refs are still its own.
func (r *Repo) AfterLanding() draft.GitState {
	next := r.Draft
	next.Branch, next.Refs = r.Base.Branch, r.Base.Refs
	return next
}

// LandOn plans a new branch with the draft's commits as they are.
func (r *Repo) LandOn(branch string) (l Landing, err error) {
	name := api.Path("refs/heads/" + branch)
	if _, valid, err := r.Git.Query("check-ref-format", string(name)); err != nil {
		return l, err
	} else if !valid || branch == "HEAD" || strings.HasPrefix(branch, "-") {
		return l, api.Errorf(api.BadRequest, "%s cannot name a branch. Choose another name.", api.Path(branch))
	}
	if err := r.settledInDraft(); err != nil {
		return l, err
	}
	moved := r.Draft.Head != r.Base.Head && r.Draft.Head != ""
	if l.Kept = r.keep(r.Others(true)); !moved {
		return l, nil
	} else if clashes(r.Real.Refs, name, r.Draft.Head) {
		return l, r.refusal("the branch %s exists, or one in its way. Choose another name", BranchName(name))
	}
	commits, err := r.Commits()
	l.Head, l.Commits = r.Draft.Head, len(commits)
	l.Move.Refs = []plumbing.RefMove{{Name: name, From: r.Real.Refs[name], To: l.Head}}
	return l, err
}

func clashes(refs map[api.Path]id, name api.Path, value id) bool {
	for other, has := range refs {
		if other == name && has != value || strings.HasPrefix(string(other), string(name)+"/") || strings.HasPrefix(string(name), string(other)+"/") {
			return true
		}
	}
	return false
}

// Others returns the draft's new and changed refs, by their names below refs/. With landed it leaves out its branch.
func (r *Repo) Others(landed bool) map[string]plumbing.ID {
	others := map[string]id{}
	for name, value := range r.Draft.Refs {
		rest := strings.TrimPrefix(string(name), "refs/")
		if value != r.Base.Refs[name] && value != r.Real.Refs[name] && !strings.HasPrefix(rest, "remotes/") && (name != r.Draft.Branch || !landed) {
			others[rest] = value
		}
	}
	for i, stash := range r.Stashed() {
		others[strings.TrimSuffix(fmt.Sprint("stash-", i), "-0")] = stash
	}
	return others
}

// keep puts them below refs/guardfs/NAME/, or NAME-2 and so on where an earlier draft's are in the way.
func (r *Repo) keep(others map[string]id) (kept plumbing.Move) {
	stem := string(r.draft.Name)
	if strings.Contains(stem, "..") || strings.HasSuffix(stem, ".") || strings.HasSuffix(stem, ".lock") { // as no ref may be
		stem = strings.ReplaceAll(stem, ".", "_")
	}
	for n := 1; len(kept.Refs) < len(others); n++ {
		kept.Refs = nil
		for _, rest := range slices.Sorted(maps.Keys(others)) {
			name := api.Path("refs/guardfs/" + strings.TrimSuffix(fmt.Sprint(stem, "-", n), "-1") + "/" + rest)
			if !clashes(r.Real.Refs, name, others[rest]) {
				kept.Refs = append(kept.Refs, plumbing.RefMove{Name: name, To: others[rest]})
			}
		}
	}
	return kept
}

// Import gives the real repository the objects that a landing needs.
func (r *Repo) Import(l Landing) error {
	var wanted []id
	for _, m := range []plumbing.Move{l.Move, l.Kept} {
		if m.Index[0] != m.Index[1] {
			wanted = append(wanted, m.Index[:]...)
		}
		for _, ref := range m.Refs {
			if ref.From != ref.To {
				wanted = append(wanted, ref.To)
			}
		}
	}
	pack, err := r.pack(wanted, r.Real)
	if err != nil {
		return err
	} else if pack != nil {
		defer pack.Close()
		if err := r.Git.Pipe(pack, nil, "index-pack", "--stdin", "--strict"); err != nil {
			return err
		}
	}
	return r.importLarge()
}

// importLarge copies the files that git-lfs has stored in the draft, if each has the sum that names it.
func (r *Repo) importLarge() (failed error) {
	store := string(r.GitDir) + "/lfs/objects"
	_ = tree.Walk(r.draft.Upper(), store, func(file string, entry fuse.DirEntry) bool { // mostly there is none
		if sum := entry.Name; entry.Mode == unix.S_IFREG && len(sum) == 2*sha256.Size && failed == nil {
			failed = r.copyLarge(file, path.Join(r.realCommon, "lfs/objects", sum[:2], sum[2:4], sum))
		}
		return true
	})
	return failed
}

func (r *Repo) copyLarge(file, target string) error {
	if _, err := os.Lstat(target); err == nil {
		return nil
	}
	from, err := r.draft.Upper().OpenFile(file)
	if err != nil {
		return err
	}
	defer from.Close()
	common, err := os.OpenRoot(r.realCommon)
	if err != nil {
		return err
	}
	defer common.Close()
	like, err := common.Stat("objects")
	name := strings.TrimPrefix(target, r.realCommon+"/")
	if err == nil {
		err = common.MkdirAll(path.Dir(name), like.Mode().Perm())
	}
	if err != nil {
		return err
	}
	to, err := common.OpenFile(name+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, like.Mode().Perm()&^fs.FileMode(0o111))
	if err != nil {
		return err
	}
	defer to.Close()
	defer common.Remove(name + ".tmp") //nolint:errcheck // Mostly the rename has taken it.
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, sum), from); err != nil || fmt.Sprintf("%x", sum.Sum(nil)) != path.Base(name) {
		return err
	} else if err := to.Sync(); err != nil {
		return err
	}
	return common.Rename(name+".tmp", name)
}
