package work

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/git/command"
	"guardfs/internal/gitrepo"
	"guardfs/internal/history/undo"
	"guardfs/internal/refusal"
	"guardfs/internal/rules/classify"
	"guardfs/internal/session"
	"guardfs/internal/work/blame"
)

// Own returns a session's work, for a caller that may ask about that session. Held is what the caller sees held.
func (l *Ledger) Own(c session.Caller, q api.WorkRequest, held []api.Held) (api.Work, error) {
	reading := l.Read(0)
	defer reading.Done()
	name := l.Recorder.Lasting(c.Session)
	if q.Session != "" && q.Session != c.Session.Name {
		name = l.Recorder.LastingName(q.Session)
		if b := reading.records(0); b != nil {
			var err error
			if name, err = undo.Session(b, q.Session, ""); err != nil {
				return api.Work{}, err
			}
		}
	}
	repo := l.Repos.Around(string(q.Dir))
	if repo == nil {
		return api.Work{}, api.Errorf(gate.NotFound, "there is no git repository here. Change to one, or run: git init")
	}
	var paths []string
	for _, given := range api.Convert[string](q.Paths) {
		isHeld := slices.ContainsFunc(held, func(one api.Held) bool { return containment.Within(given, string(one.Path)) })
		if state, _ := filestate.Look(l.Root, given); !state.Exists() && !isHeld && !repo.InHead(given).Exists() && !repo.TracksBelow(given) {
			return api.Work{}, refusal.At(gate.NotFound, given, "does not exist. Check the path.")
		}
		paths = append(paths, path.Join(l.Dir, given))
	}
	_, head := repo.Head()
	own := api.Work{Session: l.Recorder.Shown(name), Head: string(head), Files: []api.WorkFile{}}
	spec := command.Compile(paths, true, repo.Top(), "/")
	changes := l.Changes(repo, command.Unstaged|command.Untracked, spec)
	for _, file := range slices.Sorted(maps.Keys(changes)) {
		if !reading.Knows(file) || changes[file] == command.Untracked && c.Rights.Classifier.IsLitter(file) {
			continue
		}
		if share := l.shareOf(reading.File(Question{Repo: repo, Path: file}), name); share.Share != "" {
			share.Name = api.Path(repo.Name(file))
			own.Files = append(own.Files, share)
		}
	}
	for _, one := range held {
		if name := repo.Name(string(one.Path)); one.Session == cmp.Or(q.Session, c.Session.Name) && spec.Matches(name) && l.isUncommitted(repo, one) {
			own.Files = append(own.Files, api.WorkFile{Name: api.Path(name), Share: api.HeldShare})
		}
	}
	return own, nil
}

// isUncommitted reports whether git has a held change left to commit.
func (l *Ledger) isUncommitted(repo *gitrepo.Repo, one api.Held) bool {
	file := string(one.Path)
	if in := l.Repos.Find(file); in == nil || in.Top() != repo.Top() || classify.InGit(file) {
		return false
	} else if one.Staged {
		return repo.InIndex(file) != repo.InHead(file)
	}
	_, ignored := repo.Ignored(file)
	return repo.Tracked(file) || !ignored && one.Action != api.HeldRemove && one.Type != api.Directory
}

func (l *Ledger) shareOf(f *File, session string) (share api.WorkFile) {
	others := func(authors []blame.Author) (owners []gate.Owner) {
		for _, a := range authors {
			if a.Session != session {
				owners = append(owners, a.Owner)
			}
		}
		return owners
	}
	// A blob has only text, and cannot say that a file is gone.
	only := func(w blame.Work) (*api.Blob, []gate.Owner, bool) {
		c, tangled := w.Only(session)
		return &api.Blob{Content: []byte(c.Text), Executable: c.Executable}, tangled, tangled == nil && c.Exists && IsText(c)
	}
	authors := f.Authors()
	named := others(authors)
	own, tangled, apart := only(f.Work)
	switch hasLines := len(named) < len(authors); {
	case !hasLines && tangled == nil:
		return share
	case !hasLines:
		share.Share = api.NoLines
	case named == nil:
		share.Share = api.WholeFile
	case apart && f.unseen == nil:
		share.Share, share.Own = api.SomeLines, own
	default:
		share.Share = api.Tangled
	}
	if staged := others(f.StagedAuthors()); staged != nil && (share.Share == api.WholeFile || share.Share == api.SomeLines) {
		if share.Staged, _, apart = only(f.Against(f.Staged)); !apart {
			share = api.WorkFile{Share: api.Tangled}
		}
		named = append(named, staged...)
	}
	editors, _ := f.Editors(session)
	share.Editors = l.Whose(others(editors))
	share.Others, share.Stamp = l.Whose(named), fmt.Sprint(f.State.Ino, f.State.Stamp)
	return share
}

// Whose words owners by the names that their sessions have in `guardfs status`.
func (l *Ledger) Whose(owners []gate.Owner) string {
	shown := make([]gate.Owner, len(owners))
	for i, owner := range owners {
		shown[i] = l.Shown(owner)
	}
	return refusal.Whose(shown)
}
