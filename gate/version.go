package gate

import (
	"cmp"
	"sync/atomic"
)

// Time is nanoseconds since the Unix epoch, on the clock of file timestamps.
type Time int64

// Hash identifies a file's bytes.
type Hash struct{ Hi, Lo uint64 }

// Version is one content of a regular file. Two versions are the same if they
// are one value, or if both have a hash and the hashes are equal.
type Version struct {
	// Author and Made say who put the content there, and when. Author is nil
	// for a change outside the mount. The caller's file lock guards both.
	Author *Author
	Made   Time
	// Inherited is when someone else made a change that this content still holds
	// and that the author's session has not seen, or 0.
	Inherited Time
	// Output is set if a build tool wrote it whole, unread. It is nobody's work.
	Output bool
	// others is when someone else last changed the file before the author, seen or not.
	others Time

	hash   Hash
	hashed atomic.Bool
}

// MaxProgram is how much of a program's name the kernel keeps: TASK_COMM_LEN, less the NUL.
const MaxProgram = 15

// Author is a program in a session.
type Author struct {
	Session *Session
	Program string
	// Observer, if set, has the program's observations in place of the session.
	Observer *Session
}

// SetHash records the hash of the version's bytes. Only the first call counts.
// The caller holds its file lock.
func (v *Version) SetHash(hash Hash) {
	if !v.hashed.Load() {
		v.hash = hash
		v.hashed.Store(true)
	}
}

// Hash returns the hash of the version's bytes, if it was taken.
func (v *Version) Hash() (Hash, bool) {
	if !v.hashed.Load() {
		return Hash{}, false
	}
	return v.hash, true
}

// By reports whether the version is the session's own work.
func (v *Version) By(s *Session) bool { return v.Author != nil && v.Author.Session == s.owner() }

// Adopt makes the version an author's, who has moved it. The caller holds its file lock.
func (v *Version) Adopt(author *Author, now Time) {
	v.others = v.OthersChanged(author.Session)
	v.Author, v.Made = author, now
}

// ByObserver is By, for one of the observers that share a session.
func (v *Version) ByObserver(s *Session) bool {
	return v.Author != nil && cmp.Or(v.Author.Observer, v.Author.Session) == s
}

// OthersChanged returns when someone other than s last changed the file, or 0.
func (v *Version) OthersChanged(s *Session) Time {
	if v.By(s) {
		return v.others
	}
	return v.Made
}

// othersWork returns when someone other than s last contributed to the content.
func (v *Version) othersWork(s *Session) Time {
	if v.By(s) {
		return v.Inherited
	}
	return v.Made
}

// Same reports whether both are one version. Either may be nil.
func (v *Version) Same(other *Version) bool {
	if v == nil || other == nil {
		return false
	}
	return v == other || v.hashed.Load() && other.hashed.Load() && v.hash == other.hash
}

// File is a regular file as it is now.
type File struct {
	// Paths are its known names: more than one for hard links.
	Paths   []string
	Version *Version
	// Writer is the session that has changed the file and not yet closed it.
	// To every other session, such a file has no version.
	Writer *Session
	// Clear has those who are known to have no work in it that the actor has yet to release.
	Clear Kin
	// Named is set if the actor was given its name, as on a command line.
	Named bool
}

// holdsWork reports whether it may hold work that the act must leave alone.
func (f File) holdsWork(act Act) bool { return act.Spares(Anyone &^ f.Clear) }

// UnfinishedFor reports whether another session is still writing the file.
func (f File) UnfinishedFor(s *Session) bool { return f.Writer != nil && f.Writer != s.owner() }
