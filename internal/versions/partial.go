package versions

import (
	"github.com/zeebo/xxh3"

	"guardfs/gate"
	"guardfs/internal/disk/filestate"
)

// Partial is a file from a handle's first change until its release. It is
// Guarded by File.mu.
type Partial struct {
	Session *gate.Session // the last to write
	Began   gate.Time
	version *gate.Version
	writers int
	done    chan struct{} // made when somebody waits

	// hasher has the file's first hashed bytes, while it is written in order.
	hasher *xxh3.Hasher
	hashed int64
}

// Done returns a channel that is closed when the last writer has finished.
func (d *Partial) Done() <-chan struct{} {
	if d.done == nil {
		d.done = make(chan struct{})
	}
	return d.done
}

// Writing reports whether the opener has changed the file, and not finished.
func (o *Opener) Writing() bool { return o.writing }

// Continues reports whether the opener is adding to its own unfinished version.
func (s Locked) Continues(o *Opener) bool {
	return o.writing && o.Version == s.Version && s.Partial.version == s.Version && s.Partial.Session == o.Caller.Author.Session
}

// BeginWrite makes the opener a writer of the file, and returns the version that
// its changes go into.
func (s Locked) BeginWrite(o *Opener, now gate.Time) *gate.Version {
	if s.Partial == nil {
		s.Partial = &Partial{Began: now}
	}
	d, author := s.Partial, o.Caller.Author
	if !o.writing {
		o.writing = true
		d.writers++
	}
	if d.version != s.Version || d.version == nil || d.Session != author.Session {
		d.Session, d.version = author.Session, &gate.Version{Author: author}
		d.dropHasher()
	}
	s.Version, o.Version, s.wantHash, s.Observer = d.version, d.version, false, o.Caller.Session
	return d.version
}

// BeginNew is BeginWrite for an empty file that the opener has just made.
func (s Locked) BeginNew(o *Opener, named bool, now gate.Time) *gate.Version {
	// The inode number may have been another file's.
	s.Version, s.UncountedReader, s.Changer, s.Unlinked = nil, nil, o.Caller.Session, !named
	s.Pages.MarkStale()
	version := s.BeginWrite(o, now)
	s.Advance(o, now, 0, nil)
	return version
}

// observesOwnWrites is false for a program whose writes carry nothing forward.
func (o *Opener) observesOwnWrites() bool { return o.Caller.Actor(0).Role&gate.Searcher == 0 }

// Advance records a change to the partial file. Data is what was written at offset,
// if the change was a plain write.
func (s Locked) Advance(o *Opener, now gate.Time, offset int64, data []byte) {
	d, before := s.Partial, s.Stamp
	s.Stamp, s.Version.Made = filestate.StampOf(s.Stat), now
	if s.Stat.Nlink > 0 {
		s.Changer = o.Caller.Session
	}
	s.renewToken(s.Stamp == before)

	if s.Stat.Size == 0 || before.Size == 0 && d.hasher == nil {
		d.dropHasher()
		if o.observesOwnWrites() {
			d.hasher = newHasher()
		}
	}
	switch end := offset + int64(len(data)); {
	case d.hasher == nil || s.Stat.Size == 0:
	case len(data) > 0 && offset == d.hashed && end == s.Stat.Size && end <= filestate.HashLimit:
		_, _ = d.hasher.Write(data)
		d.hashed = end
	default:
		d.dropHasher()
	}
}

func (d *Partial) dropHasher() {
	if d.hasher != nil {
		hashers.Put(d.hasher)
	}
	d.hasher, d.hashed = nil, 0
}

// FinishWrite ends the opener's writing. The last writer makes it a version. It
// reports whether that is the writer's own work, which the writer has observed.
func (t *Table) FinishWrite(s Locked, o *Opener) (observed bool) {
	d := s.Partial
	o.writing = false
	if d.writers--; d.writers > 0 {
		return false
	}
	s.Partial = nil
	if d.done != nil {
		close(d.done)
	}
	observed = d.version == s.Version && o.observesOwnWrites() && !s.Unlinked
	if d.version == s.Version && d.hasher != nil {
		s.Version.SetHash(gate.Hash(d.hasher.Sum128()))
	} else if observed {
		t.HashSoon(s, o.Caller.Rights)
	}
	d.dropHasher()
	return observed
}
