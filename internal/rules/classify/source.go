package classify

import "path"

// IsSource reports whether a draft has its own version of a path: all but what is
// untracked, and scratch or ignored by git. Only its name and the repository decide.
func (c *Classifier) IsSource(file string, isDir bool) bool {
	at := c.placeOf(file)
	switch {
	case InGit(file) || at.repo.Tracked(file):
		return true
	case isDir:
		return at.repo.TracksBelow(file) || !c.markedScratch(file) && !at.repo.IgnoresDir(file)
	case path.Base(file) == ".gitignore": // it may ignore itself
		return true
	}
	_, scratch := c.scratch.File(file)
	_, cached := at.cacheDir()
	_, ignored := at.repo.Ignored(file)
	return !scratch && !cached && !ignored
}
