package classify

import (
	"path"

	"guardfs/gate"
)

// These two answer what history asks of every change, for less than File costs.

// ScratchDir reports whether a directory is scratch, with nothing tracked below.
func (c *Classifier) ScratchDir(dir string) bool {
	if dir == "." || InGit(dir) {
		return false
	}
	return c.markedScratch(dir) && !c.repos.Find(path.Join(dir, ordinaryName)).TracksBelow(dir)
}

// markedScratch reports whether a pattern or a cache tag takes in dir.
func (c *Classifier) markedScratch(dir string) bool {
	_, scratch := c.scratch.Dir(dir)
	if !scratch {
		_, scratch = c.cacheDir(dir)
	}
	return scratch
}

// Scratch reports whether a file is scratch, given ScratchDir of its directory.
// In such a directory it does not read the file's header.
func (c *Classifier) Scratch(file string, inScratchDir bool) bool {
	if inScratchDir {
		_, exempt := c.exempt.File(file)
		return !exempt && path.Base(file) != ".git"
	}
	_, named := c.scratch.File(file)
	return named && c.File(file).Class == gate.Scratch
}

// Regenerable reports whether a build is likely to bring a file back: it is
// scratch, or git ignores it and no list of the policy singles it out.
func (c *Classifier) Regenerable(file string) bool {
	class := c.File(file).Class
	if class != gate.Ignored || InGit(file) {
		return class == gate.Scratch
	}
	_, exempt := c.exempt.File(file)
	_, ignored := c.placeOf(file).repo.Ignored(file)
	return ignored && !exempt
}
