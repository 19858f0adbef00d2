package refusal

import (
	"fmt"
	"slices"
	"strings"

	"guardfs/gate"
	"guardfs/internal/api"
)

// Work is a file, and those whose uncommitted work in it is at stake.
type Work struct {
	Path   string
	Owners []gate.Owner
}

const (
	// maxNamed is how many files a line lists, and maxCommand how long a command in it may be.
	maxNamed, maxCommand = 10, 4 << 10
	nothingChanged       = "Nothing was changed. "
)

// Whose names owners, as in "work done " and that.
func Whose(owners []gate.Owner) string {
	var names []string
	for _, owner := range owners {
		if name := who(owner.Session); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " and ")
}

func who(session string) string {
	if session == "" {
		return "outside guardfs"
	}
	return fmt.Sprintf("by session %q", session)
}

// listed words work, and gives its first paths as the caller would type them.
func (c Caller) listed(work []Work) (text, paths string) {
	var owners []gate.Owner
	var names []string
	for i, w := range work {
		if owners = append(owners, w.Owners...); i < maxNamed {
			names = append(names, c.Typed(w.Path))
		}
	}
	text = "uncommitted work done " + Whose(owners) + " in " + strings.Join(names, ", ")
	if more := len(work) - len(names); more > 0 {
		text += fmt.Sprintf(" and %d more files", more)
	}
	return text, strings.Join(names, " ")
}

func gitRefusal(path, format string, args ...any) *api.Error {
	e := api.Errorf(gate.StaleVersion, format, args...)
	e.Path, e.Whole = api.Path(path), true
	return e
}

// Takes refuses an add or a commit. Staged is set if the work is only in the way because it is.
func (c Caller) Takes(verb string, work []Work, staged bool) *api.Error {
	text, paths := c.listed(work)
	other := "To take a file on purpose, read it and then name it to git add."
	if staged {
		other = "For an amend, a merge or a rebase, unstage that work first: git restore --staged " + paths
	}
	return gitRefusal(work[0].Path, "git %s would take in %s. "+nothingChanged+"Commit your own work alone with: guardfs commit -m MESSAGE. %s", verb, text, other)
}

// Reverts refuses to stage real files that are behind the index, because another run's change of them is held.
func (c Caller) Reverts(verb string, files []string) *api.Error {
	return gitRefusal(files[0], "git %s would stage the old %s over the version in git's index, which another run has written and which is held. "+
		nothingChanged+"Name the other paths, commit your own work with `guardfs commit -m MESSAGE`, or ask the user to run: guardfs held apply",
		verb, strings.TrimSpace(c.command("", files)))
}

// command returns a command with the files added, or a placeholder if they are too many.
func (c Caller) command(start string, files []string) string {
	text := start
	for _, path := range files {
		if text += " " + c.Typed(path); len(text) > maxCommand {
			return start + " FILES"
		}
	}
	return text
}

// HookTakes refuses a commit to which a hook has added.
func (c Caller) HookTakes(work []Work) *api.Error {
	text, paths := c.listed(work)
	return gitRefusal(work[0].Path, "a git hook has staged %s, so nothing was committed. The hook adds whole files, so it can only commit "+
		"that work along with yours. To do so, run this first: guardfs observe %s", text, paths)
}

// AlsoTakes tells of the work of the user's, or of an earlier session's, that a command takes.
func (c Caller) AlsoTakes(verb string, work []Work) string {
	text, _ := c.listed(work)
	return fmt.Sprintf("guardfs: note: this git %s includes %s.", verb, text)
}

// Stashes refuses a stash. Own has the files that the caller may stash.
func (c Caller) Stashes(work []Work, own []string, untracked bool) *api.Error {
	text, _ := c.listed(work)
	start := "git stash push --"
	if untracked {
		start = "git stash push -u --"
	}
	next := "Stash your own with: " + c.command(start, own)
	if len(own) == 0 {
		next = "No file holds work of yours alone, so go on without the stash."
	}
	return gitRefusal(work[0].Path, "git stash would take away %s. "+nothingChanged+"%s", text, next)
}

// Discards refuses a command that would wipe work in one step.
func (c Caller) Discards(verb string, work []Work) *api.Error {
	text, paths := c.listed(work)
	return gitRefusal(work[0].Path, "git %s would discard %s. "+nothingChanged+"Edit any changes of yours out of those, and git restore the other files by name. "+
		"If the user wants that work gone too, run this first: guardfs observe %s", verb, text, paths)
}

// Switched refuses a command on a branch that someone else has checked out. A branch of "" is none.
func (c Caller) Switched(verb, from, to string, by gate.Owner) *api.Error {
	next := "If that is what you mean, retry. Switching back would move the others too."
	if to == "" {
		next = "A rebase or a bisect may be under way: see git status, and retry when it is over."
	}
	return gitRefusal(".", "the branch was switched from %s to %s %s, so git %s would act on %[2]s. "+nothingChanged+
		"%[5]s", branch(from), branch(to), who(by.Session), verb, next)
}

// Rebasing refuses a commit in the middle of another's rebase.
func (c Caller) Rebasing(verb string, by gate.Owner) *api.Error {
	return gitRefusal(".", "a rebase begun %s is under way, and git %s would land in the middle of it. "+nothingChanged+"Retry when it is over.", who(by.Session), verb)
}

// Drops refuses a command that would drop or rewrite another's commit.
func (c Caller) Drops(verb, commit, on string, by gate.Owner) *api.Error {
	return gitRefusal(".", "git %s would drop or rewrite the commit %.7s on %s, made %s since you last looked. "+nothingChanged+
		"See git log, and retry if that is what you mean.", verb, commit, branch(on), who(by.Session))
}

func branch(name string) string {
	if name == "" {
		return "a detached HEAD"
	}
	return api.Path(name).String()
}
