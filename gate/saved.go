package gate

// Saved is an observation that outlives the daemon.
type Saved struct {
	Path string
	Hash Hash
	At   Time
}

// Save returns the session's own observations, and its leading agents'. One
// without a hash is left out: nothing could show it to be current again.
func (s *Session) Save(now Time) []Saved {
	s.mu.Lock()
	defer s.mu.Unlock()
	var saved []Saved
	s.root.walk("", func(path string, rec *record) {
		whole := record{shared: rec.shared}
		for _, own := range rec.own {
			if own.reader.leadsLocked() {
				whole.passToSessionLocked(own, now)
			}
		}
		if whole.shared.version != nil && rec.removal == nil {
			if hash, ok := whole.shared.version.Hash(); ok {
				saved = append(saved, Saved{path, hash, whole.shared.at})
			}
		}
	})
	return saved
}

// Mark is what Save leaves out of a path, and a later verdict may still rest on.
type Mark struct {
	Path string
	// Seen is when a version with no hash was observed, and Refused when a write
	// was last refused. Either may be zero.
	Seen, Refused Time
}

// Marks returns the rest of what a session with no live process knows.
func (s *Session) Marks() []Mark {
	s.mu.Lock()
	defer s.mu.Unlock()
	var marks []Mark
	s.root.walk("", func(path string, rec *record) {
		mark := Mark{Path: path, Refused: rec.refused}
		if v := rec.shared.version; v != nil && rec.removal == nil && !v.hashed.Load() {
			mark.Seen = rec.shared.at
		}
		if mark.Seen != 0 || mark.Refused != 0 {
			marks = append(marks, mark)
		}
	})
	return marks
}

// RestoreMarks gives a new session what Marks returned. An observation without
// a hash comes back stale.
func (s *Session) RestoreMarks(marks []Mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, mark := range marks {
		rec := s.root.make(mark.Path)
		if rec.refused = mark.Refused; mark.Seen != 0 {
			rec.share(observation{&Version{}, mark.Seen})
		}
	}
}

// Restore gives a new session what Save returned.
func (s *Session) Restore(saved []Saved) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, one := range saved {
		v := &Version{}
		v.SetHash(one.Hash)
		s.root.make(one.Path).share(observation{v, one.At})
	}
}
