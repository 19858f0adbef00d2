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
