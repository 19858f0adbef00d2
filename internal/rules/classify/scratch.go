package classify

import (
	"path"

	"guardfs/gate"
)

// These two answer what history asks of every change, for less than File costs.

// DirClass is what DirBelow finds. The zero value is that of the workspace itself.
type DirClass struct {
	// Scratch is set if the directory is scratch, with nothing tracked below.
	Scratch bool
	tagged  bool // it or a directory above it has a cache tag
}

// DirBelow classifies a directory, given the class of its parent.
func (c *Classifier) DirBelow(parent DirClass, dir string) DirClass {
	if InGit(dir) {
		return DirClass{}
	}
	class := DirClass{tagged: parent.tagged}
	_, marked := c.scratch.Dir(dir)
	if !marked && !class.tagged {
		class.tagged = c.startsWith(dir+"/"+cacheTag, cacheSignature)
	}
	class.Scratch = (marked || class.tagged) && !c.repos.Find(path.Join(dir, ordinaryName)).TracksBelow(dir)
	return class
}

// markedScratch reports whether a pattern or a cache tag takes in dir.
func (c *Classifier) markedScratch(dir string) bool {
	_, scratch := c.scratch.Dir(dir)
	if !scratch {
		_, scratch = c.cacheDir(dir)
	}
	return scratch
}

// Scratch reports whether a file is scratch, given whether its directory is.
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
