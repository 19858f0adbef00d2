package classify

import (
	"path"
	"sync"

	"guardfs/internal/gitrepo"
)

// place is what holds for all the files in one directory.
type place struct {
	repo     *gitrepo.Repo
	cacheDir func() (string, bool)
}

// Survey returns a classifier for one goroutine's pass over many files. It looks
// at each directory once, so it is for reports and not for verdicts.
func (c *Classifier) Survey() *Classifier {
	survey := *c
	survey.places = map[string]*place{}
	return &survey
}

func (c *Classifier) placeOf(file string) *place {
	dir := path.Dir(file)
	at := c.places[dir]
	if at == nil {
		at = &place{c.repos.Find(file), sync.OnceValues(func() (string, bool) { return c.cacheDir(dir) })}
	}
	if c.places != nil {
		c.places[dir] = at
	}
	return at
}
