package gitrepo

import (
	"cmp"
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
)

// maxAncestry is how many commits are looked at to tell whether one leads to another.
const maxAncestry = 256

// Commit is a commit's name in hex, or "" for none.
type Commit string

func (id objectID) commit() Commit { return Commit(hex.EncodeToString([]byte(id))) }

type commit struct {
	tree    objectID
	parents []objectID
}

// commit returns the zero commit for one that cannot be read.
func (r *Repo) commit(id objectID) commit {
	c, ok := r.commits.get(string(id))
	if ok {
		return c
	}
	data, ok := r.object(id, commitObject)
	if !ok {
		return c
	}
	for line := range strings.Lines(data) {
		switch field, value, _ := strings.Cut(strings.TrimSpace(line), " "); field {
		case "tree":
			c.tree = parseID(value)
		case "parent":
			c.parents = append(c.parents, parseID(value))
		default:
			r.commits.put(string(id), c, 48*len(c.parents))
			return c
		}
	}
	return c
}

// Head returns the branch that is checked out now, or "" if none is, and its commit.
func (r *Repo) Head() (branch string, at Commit) {
	r.head, r.root = r.pointer(child(r.gitDir, "HEAD")), nil
	if name, symbolic := strings.CutPrefix(r.ref("HEAD"), "ref:"); symbolic {
		branch = strings.TrimPrefix(strings.TrimSpace(name), branches)
	}
	return branch, r.headCommit().commit()
}

// IsMerge reports whether a commit has several parents.
func (r *Repo) IsMerge(c Commit) bool { return len(r.commit(parseID(string(c))).parents) > 1 }

// Ancestry returns a commit and its nearest ancestors.
func (r *Repo) Ancestry(c Commit) map[Commit]bool {
	found := map[Commit]bool{}
	for todo := []objectID{parseID(string(c))}; len(todo) > 0 && len(found) < maxAncestry; todo = todo[1:] {
		if id := todo[0]; id != "" && !found[id.commit()] {
			found[id.commit()], todo = true, append(todo, r.commit(id).parents...)
		}
	}
	return found
}

var ancestorStep = regexp.MustCompile(`^([~^])(\d{0,3})`)

// Resolve returns the commit that a revision names, or "" if it is not of the usual
// forms: a ref or the start of a recent commit's name, with any of ~N and ^N.
func (r *Repo) Resolve(revision string) Commit {
	end := strings.IndexAny(revision+"~", "~^")
	id, steps := r.named(revision[:end]), revision[end:]
	for steps != "" {
		step := ancestorStep.FindStringSubmatch(steps)
		if step == nil {
			return ""
		}
		count, _ := strconv.Atoi(cmp.Or(step[2], "1"))
		which := 1
		if steps = steps[len(step[0]):]; step[1] == "^" {
			which, count = count, min(count, 1)
		}
		for range count {
			parents := r.commit(id).parents
			if len(parents) < which {
				return ""
			}
			id = parents[which-1]
		}
	}
	return id.commit()
}

// peeled returns what an annotated tag points to, and any other object itself.
func (r *Repo) peeled(id objectID) objectID {
	if tag, ok := r.object(id, tagObject); ok {
		line, _, _ := strings.Cut(tag, "\n")
		return parseID(strings.TrimPrefix(line, "object "))
	}
	return id
}

func (r *Repo) named(name string) objectID {
	if name == "HEAD" || name == "@" {
		return r.headCommit()
	}
	for _, prefix := range [...]string{"", "refs/", "refs/tags/", branches, "refs/remotes/"} {
		if id := cmp.Or(parseID(r.ref(prefix+name)), r.packedRef(prefix+name)); id != "" {
			return r.peeled(id)
		}
	}
	const shortest = 4
	if _, err := strconv.ParseUint(name[:min(len(name), shortest)], 16, 32); err == nil && len(name) >= shortest {
		for c := range r.Ancestry(r.headCommit().commit()) {
			if strings.HasPrefix(string(c), name) {
				return parseID(string(c))
			}
		}
	}
	return parseID(name)
}

// Rebasing reports whether a rebase has begun and not ended.
func (r *Repo) Rebasing() bool {
	_, merges := r.disk.directory(child(r.gitDir, "rebase-merge"))
	_, applies := r.disk.directory(child(r.gitDir, "rebase-apply"))
	return merges || applies
}
