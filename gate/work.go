package gate

import "slices"

// Owner is one who has uncommitted work in a file.
type Owner struct {
	// Session is the name that the history has for it, or "" for the user.
	Session string
	// Program did the latest of that work.
	Program string
	// At is when.
	At Time
}

// Kin is how an owner stands to the session that asks. The values are bits.
type Kin uint8

// The kinds of kin.
const (
	Self Kin = 1 << iota
	// Neighbour is another session that is running, or that did the work since this one began.
	Neighbour
	// UserSince and UserBefore are the user, by when this session began.
	UserSince
	UserBefore
	// Earlier is any other session.
	Earlier

	Anyone = Self | Neighbour | UserSince | UserBefore | Earlier
)

// Act is something that can be done to work that has not been released.
type Act uint8

// The acts.
const (
	// Take is to stage, commit or stash it.
	Take Act = iota + 1
	// Remove is to unlink its file, or rename that away.
	Remove
	// Discard is what git's reset --hard, checkout and clean do.
	Discard
	// Rebuild is what a build tool does that replaces a file unread.
	Rebuild
)

// spared says whose work each act must leave alone.
var spared = [...]Kin{
	Take:    Neighbour,
	Remove:  Neighbour | UserSince,
	Discard: Anyone &^ Self,
	Rebuild: Anyone,
}

// Spares reports whether the act must leave alone the work of such an owner.
func (a Act) Spares(k Kin) bool { return spared[a]&k != 0 }

// Asker is the session to which work is own or foreign.
type Asker struct {
	// Session is the name that the history has for it.
	Session string
	Began   Time
	// Running has the sessions that are running now, by such names.
	Running map[string]bool
}

// Kin says how an owner stands to the asker.
func (a Asker) Kin(o Owner) Kin {
	switch since := o.At > a.Began; {
	case o.Session == a.Session:
		return Self
	case o.Session == "" && since:
		return UserSince
	case o.Session == "":
		return UserBefore
	case a.Running[o.Session] || since:
		return Neighbour
	}
	return Earlier
}

// Clear returns those who can have no work in the version, by what it knows of
// itself. With alone, no other session is running.
func (v *Version) Clear(s *Session, alone bool) Kin {
	switch others := v.OthersChanged(s); {
	case v.Output:
		return Anyone
	case others == 0:
		return Anyone &^ Self
	case others > s.Began():
		return 0
	case alone:
		return UserSince | Neighbour
	}
	return UserSince
}

// OnlyBy reports whether nobody but the session can have work in the version.
func (v *Version) OnlyBy(s *Session) bool { return v.Output || v.OthersChanged(s) == 0 }

// Release records that the actor, who has seen what is at the path, means to do
// as it likes with the work that is there now.
func (a Actor) Release(path string) {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	a.Session.root.make(path).released = a.Now
}

// Released returns the time up to which work at the path has been released, or 0.
func (a Actor) Released(path string) Time {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	if rec := a.Session.root.find(path); rec != nil {
		return rec.released
	}
	return 0
}

// Outputs reports whether what the actor now makes of a path is build output. Was
// is the version there, if any, and whole is set if nothing of that stays.
func (a Actor) Outputs(path string, was *Version, whole bool) bool {
	if a.Role&Builder == 0 {
		return false
	} else if was != nil && was.Output {
		return true
	}
	return whole && !a.hasRead(path)
}

// MovesOutput reports whether build output is still that when the actor renames it to a path,
// where that version was, if any. It may have been made from that one, as a formatter's is.
func (a Actor) MovesOutput(path string, was *Version) bool {
	return a.Outputs(path, was, true) || was == nil && !a.hasRead(path) || was != nil && was.Output
}

// hasRead reports whether the process, or one above it, has itself read any version at the path.
func (a Actor) hasRead(path string) bool {
	a.Session.mu.Lock()
	defer a.Session.mu.Unlock()
	rec := a.Session.root.find(path)
	return rec != nil && slices.ContainsFunc(rec.own, func(s ownObservation) bool { return s.read && a.descendsFrom(s.reader) })
}
