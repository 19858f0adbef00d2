package apply

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/subtree"
	"guardfs/internal/draft"
	"guardfs/internal/draft/commits"
	"guardfs/internal/git/plumbing"
	"guardfs/internal/gitrepo"
	"guardfs/internal/rules/classify"
	"guardfs/internal/workspace"
)

// sides is a draft and its real workspace, for one command.
type sides struct {
	w      *workspace.Workspace
	caller workspace.Caller
	draft  *draft.Draft
	git    plumbing.Git
	// survey goes by the real directory's lists, which a draft cannot change.
	survey *classify.Classifier
	// repos are those that have been opened, each after those inside it.
	repos []*commits.Repo
	temps []string
}

func newSides(w *workspace.Workspace, c workspace.Caller, d *draft.Draft) *sides {
	return &sides{w: w, caller: c, draft: d, git: plumbing.For(c.PID, c.Umask(), w.Dir()), survey: c.Rights.Classifier.Survey()}
}

func (s *sides) close() {
	for _, dir := range s.temps {
		_ = subtree.Remove(dir) // or else it goes with the draft
	}
}

func (s *sides) realRepos() *gitrepo.Repos { return s.w.Ledger().Repos }

func (s *sides) scratch(file string, isDir bool) bool {
	return s.w.Recorder().IsScratch(s.caller.Rights, file, isDir)
}

func (s *sides) isScratch(c draft.Change) bool { return s.scratch(c.Path, c.Type() == api.Directory) }

func (s *sides) regenerable(c draft.Change) bool {
	return s.isScratch(c) || s.survey.Regenerable(c.Path)
}

// isOutput reports whether a change is one that the next build would make again, so that the other side's may stand.
func (s *sides) isOutput(c draft.Change) bool {
	return s.isScratch(c) || c.Built() && s.survey.Regenerable(c.Path)
}

func (s *sides) temp() (string, error) {
	dir, err := s.draft.Temp()
	if err == nil {
		s.temps = append(s.temps, dir)
	}
	return dir, err
}

// open opens the wanted repositories that the draft still has. It passes over one that the real directory has lost, unless that matters.
func (s *sides) open(wanted func(draft.Repo) bool, lossMatters bool) error {
	for _, known := range slices.Backward(s.draft.Repos()) {
		if !commits.Live(s.draft, known) || !wanted(known) {
			continue
		}
		temp, err := s.temp()
		if err != nil {
			return err
		}
		switch repo, err := commits.Open(s.git, s.draft, s.realRepos(), known, temp, s.repos); {
		case err == nil:
			s.repos = append(s.repos, repo)
		case !errors.Is(err, commits.ErrGone):
			return err
		case lossMatters:
			return fmt.Errorf("%s has been removed from the real directory. Land the files alone with --skip %[1]s", api.Path(dotGit(known)))
		}
	}
	return nil
}

func dotGit(repo draft.Repo) string { return path.Join(string(repo.Top), ".git") }

// isUsed reports whether git has changed anything of a repository in the draft.
func (s *sides) isUsed(repo draft.Repo) bool { return s.draft.Covers(string(repo.GitDir)) }

// topOf returns the top of the innermost real repository around a path, or "".
func (s *sides) topOf(file string) string {
	for _, known := range slices.Backward(s.draft.Repos()) {
		if top := string(known.Top); containment.Within(top, file) && !classify.InGit(file) && s.realRepos().WithTop(top) != nil {
			return top
		}
	}
	return ""
}

// objects returns a temporary store, with the settings and attributes of the real repository at top, or of none.
func (s *sides) objects(top string) (o plumbing.Objects, err error) {
	if i := slices.IndexFunc(s.repos, func(r *commits.Repo) bool { return string(r.Top) == top }); i >= 0 {
		return s.repos[i].Objects, nil
	} else if o.Temp, err = s.temp(); err != nil {
		return o, err
	} else if top != "" {
		o.Git = s.git.In(path.Join(s.w.Dir(), top)).With("GIT_OBJECT_DIRECTORY=" + o.Temp + "/objects")
		return o, os.Mkdir(o.Temp+"/objects", 0o700)
	}
	o.Git = s.git.In(o.Temp).With("GIT_DIR=" + o.Temp + "/git")
	_, err = o.Ask("init", "-q", "--bare", "--template=")
	return o, err
}

func within(tops []api.Path, file string) bool {
	return slices.ContainsFunc(tops, func(top api.Path) bool { return containment.Within(string(top), file) })
}
