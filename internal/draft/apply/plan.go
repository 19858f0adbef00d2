package apply

import (
	"cmp"
	"os"
	"slices"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/draft"
	"guardfs/internal/gitrepo"
)

// plan puts changes, which are in the order of their paths, into an order in which they can be made.
func plan(changes []draft.Change) []replace.Change {
	var removals, dirs, files, modes []replace.Change
	openers := map[string]draft.Opener{}
	for _, change := range changes {
		c := change.Change
		openers[c.Path] = change.Open
		if c.Joined = true; c.Found.Links > 1 {
			c.Found.Ctime = 0 // a change of another name moves it
		}
		if c.Found.Exists() && (!c.Want.Exists() || c.Found.IsDir() != c.Want.IsDir()) {
			// A directory that holds what was left out stays, unless a file needs its name.
			removals = append(removals, replace.Change{Path: c.Path, Found: c.Found, Joined: true, IfEmpty: !c.Want.Exists()})
			c.Found = filestate.State{}
		}
		switch {
		case !c.Want.Exists():
		case c.SameContent:
			modes = append(modes, c)
		case c.Want.IsDir():
			if c.Want.Mode&replace.OwnerAll != replace.OwnerAll {
				modes = append(modes, replace.Change{Path: c.Path, Found: c.Want, Want: c.Want, SameContent: true, Joined: true})
			}
			c.Want.Mode |= replace.OwnerAll
			dirs = append(dirs, c)
		default:
			files = append(files, c)
		}
	}
	slices.Reverse(removals)
	slices.Reverse(modes)
	// In the order of their writing, so that each stays newer than what it was made from.
	slices.SortStableFunc(files, func(x, y replace.Change) int { return cmp.Compare(x.Want.Mtime, y.Want.Mtime) })
	linked := map[filestate.ID]string{}
	for i := range files {
		switch c := &files[i]; {
		case !c.Want.IsFile():
		case c.Want.Links > 1 && linked[c.Want.ID] != "":
			c.LinkTo = linked[c.Want.ID]
		default:
			linked[c.Want.ID], c.Content = c.Path, contentOf(*c, openers[c.Path])
		}
	}
	return slices.Concat(removals, dirs, files, modes)
}

// contentOf copies the wanted file. Its sum lets an undo know it again after a touch.
func contentOf(c replace.Change, open draft.Opener) replace.Content {
	return replace.Filled(func(to *os.File) (sum filestate.Sum, err error) {
		from, err := open()
		if err != nil {
			return sum, err
		}
		defer from.Close()
		fd := int(from.Fd())
		if err := filestate.Copy(int(to.Fd()), fd, c.Want.Size); err != nil {
			return sum, err
		}
		containment.CopyAttributes(int(to.Fd()), fd)
		switch {
		case c.KeepTime: // nobody needs a build's output to survive a touch
			return sum, nil
		case gitrepo.IsIndex(c.Path, c.Want.Size):
			return gitrepo.StagedSum(fd, c.Want.Size)
		case c.Want.Size > filestate.HashLimit:
			return sum, nil
		}
		return filestate.Hash(fd, c.Want.Size)
	})
}
