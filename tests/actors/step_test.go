package actors

import "time"

// step is one turn: an op or a command, and the tree on either side of it.
type step struct {
	// author is the session's name in the log, or editorName.
	author        string
	start, end    time.Time
	before, after tree
	// op is zero for a command.
	op op
	// touched has each path that it named or changed, and their other links.
	touched set[string]

	// undoes is the session that an undo took back, and complete its exit 0.
	undoes   string
	complete bool
}

func (s *step) noteTouched(named ...string) {
	s.touched = differences(s.before, s.after, node.untouched)
	for _, path := range named {
		s.touched[path] = true
	}
	for _, path := range s.touched.sorted() {
		for _, n := range []node{s.before[path], s.after[path]} {
			s.touched.add(s.before.names(n.id))
			s.touched.add(s.after.names(n.id))
		}
	}
}

func (s *step) changed() bool { return len(differences(s.before, s.after, node.looksLike)) > 0 }

// rewrote reports whether the step wrote all of an inode's content anew.
func (s *step) rewrote(id string) bool {
	return s.op.rewrites() && s.before[s.op.Path].id == id && s.before.inode(id).content != s.after.inode(id).content
}

// copied returns the tokens that the step wrote into a file, be they its own or not.
func (s *step) copied() set[token] { return s.onlyIn(s.after, s.before) }

// displaced returns the tokens that were in what the step wrote over or removed,
// even if it wrote them again.
func (s *step) displaced() set[token] { return s.onlyIn(s.before, s.after) }

func (s *step) onlyIn(one, other tree) set[token] {
	tokens := set[token]{}
	for _, n := range one {
		if s.rewrote(n.id) {
			tokens.add(n.Tokens)
		} else {
			tokens.add(n.Tokens.without(other.inode(n.id).Tokens))
		}
	}
	return tokens
}

// brought returns the tokens that the step put at a path which lacked them,
// other than by a move.
func (s *step) brought() set[token] {
	tokens := set[token]{}
	for path, n := range s.after {
		arrived := n.Tokens.without(s.before[path].Tokens)
		if was := s.before.inode(n.id); n.links <= was.links {
			arrived = arrived.without(was.Tokens)
		}
		tokens.add(arrived)
	}
	return tokens
}
