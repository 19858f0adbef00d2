package actors

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path"
	"slices"
)

// Each list repeats a verb to make it likelier.
var (
	sessionVerbs = []verb{create, create, overwrite, overwrite, appendTo, appendTo, patch, patch, replace, replace, read, chmod, remove, remove, mkdir, makeLink, makeSoft, move, move, move, exchange}
	editorVerbs  = []verb{create, overwrite, overwrite, overwrite, replace, replace, replace, appendTo, read, read, touch, touch, remove, mkdir, makeLink, move, move}

	// So few names make actors meet, and use a name again.
	fileNames = []string{"f", "g", "h", "i"}
	dirNames  = []string{"x", "y", "z"}
)

// chooser makes random ops that suit a tree.
type chooser struct {
	*rand.Rand
	// volumes are the directories that stay, and that no rename or link crosses,
	// with the round's own first.
	volumes []string
	tokens  int
}

func pick[T any](c *chooser, from []T) (choice T) {
	if len(from) > 0 {
		choice = from[c.IntN(len(from))]
	}
	return choice
}

func (c *chooser) percent(n int) bool { return c.IntN(100) < n }

func (c *chooser) token(author string) token {
	c.tokens++
	return token(fmt.Sprintf("<%c%04d>", author[0], c.tokens))
}

// cells chooses a size on either side of each limit at which the history
// changes how it keeps a file.
func (c *chooser) cells() int {
	return 1 + c.IntN(pick(c, []int{32, 32, 32, 512, 512, 512, 8 << 10, 8 << 10, 48 << 10, largest})/cell)
}

func (c *chooser) volume(file string) string {
	for _, v := range c.volumes[1:] {
		if within(v, file) {
			return v
		}
	}
	return c.volumes[0]
}

// name returns a path in one of the tree's directories, which may be taken. Now
// and then a file gets a directory's name, or the reverse.
func (c *chooser) name(t tree, of fileType) string {
	names := fileNames
	if (of == directory) != c.percent(6) {
		names = dirNames
	}
	return path.Join(pick(c, t.paths(directory)), pick(c, names))
}

// op returns an op with one of the verbs that the bare disk would allow.
func (c *chooser) op(t tree, author string, verbs ...verb) op {
	for range 100 {
		if o, possible := c.try(t, author, pick(c, verbs)); possible {
			return o
		}
	}
	return op{Verb: read, Path: c.name(t, regular)}
}

func (c *chooser) try(t tree, author string, v verb) (o op, possible bool) {
	o = op{Verb: v, Path: pick(c, t.paths(regular))}
	movable := func() string {
		types := pick(c, [][]fileType{{directory}, {regular, symlink}, {regular, symlink}})
		return pick(c, slices.DeleteFunc(t.paths(types...), func(p string) bool { return slices.Contains(c.volumes, p) }))
	}
	switch v {
	case read, touch:
	case chmod:
		o.Mode = pick(c, []fs.FileMode{0o600, 0o640, 0o644, 0o755})
		if o.Path = movable(); t[o.Path].Type == directory {
			o.Mode |= 0o100
		}
		return o, o.Path != "" && t[o.Path].Type != symlink
	case remove:
		o.Path = movable()
	case mkdir:
		o.Path = c.name(t, directory)
		return o, t[o.Path].Type == absent
	case makeSoft:
		o.Path, o.To = c.name(t, symlink), pick(c, []string{string(c.token(author)), pick(c, fileNames), pick(c, dirNames)})
		return o, t[o.Path].Type == absent
	case makeLink:
		o.To = c.name(t, regular)
		return o, o.Path != "" && t[o.To].Type == absent && c.volume(o.Path) == c.volume(o.To)
	case move, exchange:
		o.Path = movable()
		if o.To = c.name(t, t[o.Path].Type); v == exchange {
			o.To = movable()
		}
		fits := v == exchange || t[o.To].Type == absent || t[o.Path].Type != directory && t[o.To].Type != directory
		return o, o.Path != "" && o.To != "" && fits && !within(o.Path, o.To) && !within(o.To, o.Path) && c.volume(o.Path) == c.volume(o.To)
	default:
		return c.tryWrite(t, author, o)
	}
	return o, o.Path != ""
}

func (c *chooser) tryWrite(t tree, author string, o op) (_ op, possible bool) {
	o.Token, o.Cells = c.token(author), c.cells()
	if o.Verb == create || o.Verb == put && c.percent(25) {
		o.Path = c.name(t, regular)
		return o, t[o.Path].Type == absent
	}
	size := t[o.Path].Size
	switch {
	case o.Verb == patch:
		o.At = c.IntN(size/cell + 1)
		if c.percent(30) {
			o.At = 0
		}
		size = o.At * cell
	case o.Verb == appendTo:
	case author == editorName && c.percent(40):
		o.Base = oldBuffer
	case c.percent(50):
		o.Base = current
	default:
		size = 0
	}
	o.Blind = author != editorName && o.Base == nothing && c.percent(15)
	return o, o.Path != "" && size+o.Cells*cell <= largest
}
