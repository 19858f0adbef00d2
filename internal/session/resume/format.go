package resume

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/rules/policy"
)

type file struct {
	Format   int           `json:"format"`
	Session  string        `json:"session"`
	Began    gate.Time     `json:"began,omitempty"`
	Observed []observation `json:"observed"`
	Evicted  *eviction     `json:"evicted,omitempty"`
}

type observation struct {
	Path api.Path  `json:"path"`
	Hash hash      `json:"hash"`
	At   gate.Time `json:"at"`
}

type eviction struct {
	Daemon string           `json:"daemon"`
	Marks  []mark           `json:"marks,omitempty"`
	Policy *policy.Packed   `json:"policy,omitempty"`
	Scopes map[string]scope `json:"scopes,omitempty"`
}

type mark struct {
	Path    api.Path  `json:"path"`
	Seen    gate.Time `json:"seen,omitempty"`
	Refused gate.Time `json:"refused,omitempty"`
}

type scope struct {
	Observed []observation `json:"observed,omitempty"`
	Marks    []mark        `json:"marks,omitempty"`
}

type hash gate.Hash

func (h hash) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%016x%016x", h.Hi, h.Lo), nil }

func (h *hash) UnmarshalText(text []byte) error {
	sum, err := hex.AppendDecode(nil, text)
	if err != nil || len(sum) != 16 {
		return fmt.Errorf("%.40q is not a hash", text)
	}
	*h = hash{Hi: binary.BigEndian.Uint64(sum), Lo: binary.BigEndian.Uint64(sum[8:])}
	return nil
}

func encode(name, daemon string, s Session) file {
	f := file{Format: format, Session: name, Began: s.Began, Observed: convert(s.Observed, observationOf)}
	if e := s.Evicted; e != nil {
		f.Evicted = &eviction{Daemon: daemon, Marks: convert(e.Marks, markOf), Scopes: map[string]scope{}}
		if e.Policy != nil {
			f.Evicted.Policy = new(policy.Pack(*e.Policy))
		}
		for name, one := range e.Scopes {
			f.Evicted.Scopes[name] = scope{convert(one.Observed, observationOf), convert(one.Marks, markOf)}
		}
	}
	return f
}

func (f file) decode(daemon string) Session {
	s := Session{Began: f.Began, Observed: convert(f.Observed, observation.decode)}
	if e := f.Evicted; e != nil && e.Daemon == daemon {
		s.Evicted = &Evicted{Marks: convert(e.Marks, mark.decode), Scopes: map[string]Scope{}}
		if e.Policy != nil {
			s.Evicted.Policy = new(e.Policy.Unpack())
		}
		for name, one := range e.Scopes {
			s.Evicted.Scopes[name] = Scope{convert(one.Observed, observation.decode), convert(one.Marks, mark.decode)}
		}
	}
	return s
}

func observationOf(s gate.Saved) observation {
	return observation{api.Path(s.Path), hash(s.Hash), s.At}
}

func (o observation) decode() gate.Saved {
	return gate.Saved{Path: string(o.Path), Hash: gate.Hash(o.Hash), At: o.At}
}

func markOf(m gate.Mark) mark { return mark{api.Path(m.Path), m.Seen, m.Refused} }

func (m mark) decode() gate.Mark {
	return gate.Mark{Path: string(m.Path), Seen: m.Seen, Refused: m.Refused}
}

func convert[From, To any](from []From, one func(From) To) (to []To) {
	for _, item := range from {
		to = append(to, one(item))
	}
	return to
}
