package gate

import (
	"cmp"
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// Defaults only: -rapid.seed and -rapid.checks on the command line win.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	_ = flag.Set("rapid.steps", "60")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// The model keeps flat maps of who saw which bytes where. It has no versions,
// hashes, records or trees.
type (
	modelFile struct {
		bytes     int
		author    *modelSession
		made      Time
		inherited Time     // of a change that its author's session has not seen
		version   *Version // what the gate is shown
	}
	seen struct {
		bytes int
		at    Time
	}
	// knowledge is one session's, about one path.
	knowledge struct {
		by      map[*modelProcess]seen // under nil: the whole session's
		viewer  *modelProcess
		before  seen
		refused Time
		remover *modelProcess
		removed *modelFile
		gone    bool
	}
	modelSession struct {
		real  *Session
		paths map[string]*knowledge
	}
	modelProcess struct {
		real    *Reader
		role    Role
		session *modelSession
		parent  *modelProcess
	}
	model struct {
		now       Time
		files     map[string]*modelFile
		processes []*modelProcess
	}
)

var modelPaths = []string{"f", "a/f", "a/g", "b/f"}

func (p *modelProcess) knows(path string) *knowledge {
	if p.session.paths[path] == nil {
		p.session.paths[path] = &knowledge{by: map[*modelProcess]seen{}}
	}
	return p.session.paths[path]
}

func (p *modelProcess) forgets(path string) *knowledge {
	delete(p.session.paths, path)
	return p.knows(path)
}

// standing returns the code that a refusal would have, or "" if p is current.
func (p *modelProcess) standing(path string, bytes int) (code Code, last Time) {
	code = NotObserved
	for holder := p; ; holder = holder.parent {
		if s := p.knows(path).by[holder]; s.bytes != 0 {
			if s.bytes == bytes {
				return "", 0
			}
			code, last = StaleVersion, max(last, s.at)
		}
		if holder == nil {
			return code, last
		}
	}
}

func (m *model) wrote(p *modelProcess, path string, was, now *modelFile) {
	k, old, next := p.knows(path), was.bytes, now.bytes
	if k.viewer == p {
		k.by[nil], k.viewer, k.before = k.before, nil, seen{}
	}
	delete(k.by, p)
	if code, _ := p.standing(path, old); was != now && code == "" {
		now.inherited = 0
	} else if was != now {
		now.inherited = was.othersWork(p.session)
	}
	if p.role != Searcher {
		for holder, s := range k.by {
			if s.bytes == old {
				k.by[holder] = seen{next, s.at}
			}
		}
		if k.before.bytes == old {
			k.before.bytes = next
		}
	}
	k.by[p], k.remover, k.gone = seen{next, m.now}, nil, false
}

func (f *modelFile) othersWork(s *modelSession) Time {
	if f.author == s {
		return f.inherited
	}
	return f.made
}

func (m *model) content(t *rapid.T, author *modelProcess) *modelFile {
	f := &modelFile{bytes: rapid.IntRange(1, 4).Draw(t, "bytes"), version: &Version{}}
	f.version.SetHash(Hash{Lo: uint64(f.bytes)})
	m.sign(f, author)
	return f
}

func (m *model) sign(f *modelFile, author *modelProcess) {
	f.made, f.version.Made = m.now, m.now
	if author != nil {
		f.author, f.version.Author = author.session, &Author{Session: author.session.real}
	}
}

func (m *model) view(path string) File {
	return File{Paths: []string{path}, Version: m.files[path].version}
}

func (m *model) pick(t *rapid.T) (*modelProcess, Actor, string) {
	m.now++
	p := m.processes[rapid.IntRange(0, len(m.processes)-1).Draw(t, "process")]
	return p, Actor{Reader: p.real, Role: p.role, Now: m.now}, rapid.SampledFrom(modelPaths).Draw(t, "path")
}

func (m *model) mayRemove(p *modelProcess, path string) Code {
	f := m.files[path]
	code, last := p.standing(path, f.bytes)
	if released := code == "" && (m.named() || p.knows(path).by[p].bytes == f.bytes); m.holdsWork(p, path) && !released {
		return cmp.Or(code, StaleVersion)
	} else if p.knows(path).refused > last {
		return code
	}
	return ""
}

// These stand for the facts that the gate is given.
func (m *model) named() bool { return m.now%2 == 0 }

func (m *model) holdsWork(p *modelProcess, path string) bool {
	return m.files[path].othersWork(p.session) > p.session.real.Began()
}

func (m *model) mayCreate(p *modelProcess, path string) Code {
	if code, _ := p.standing(path, -1); code == StaleVersion && !p.knows(path).gone {
		return code
	}
	return ""
}

// admits asks for a write or a create at path, and records a refusal.
func (m *model) admits(p *modelProcess, a Actor, path string) bool {
	if m.files[path] == nil {
		if m.mayCreate(p, path) == "" {
			return true
		}
		a.RefusedCreate(path)
		p.forgets(path)
		return false
	}
	if code, _ := p.standing(path, m.files[path].bytes); code == "" {
		return true
	}
	a.RefusedWrite(m.view(path))
	p.knows(path).refused = m.now
	return false
}

func (m *model) take(p *modelProcess, a Actor, path string) {
	a.Removed(path, m.files[path].version)
	k := p.knows(path)
	k.remover, k.removed, k.gone = p, m.files[path], true
	delete(m.files, path)
}

func (m *model) Read(t *rapid.T) {
	p, a, path := m.pick(t)
	if m.files[path] == nil {
		return
	}
	a.Read(m.view(path))
	if p.role == Searcher {
		return
	}
	k, s := p.knows(path), seen{m.files[path].bytes, m.now}
	k.by[p], k.remover, k.gone = s, nil, false
	if p.role == Viewer {
		if k.viewer != p {
			k.viewer, k.before = p, k.by[nil]
		}
		k.by[nil] = s
	}
}

func (m *model) Write(t *rapid.T) {
	p, a, path := m.pick(t)
	if !m.admits(p, a, path) {
		return
	}
	next, k := m.content(t, p), p.knows(path)
	if old := m.files[path]; old != nil {
		a.Wrote(m.view(path), next.version)
		m.wrote(p, path, old, next)
	} else {
		a.Created(path, next.version)
		switch {
		case k.remover == p:
			m.wrote(p, path, k.removed, next)
		case p.role == Searcher:
			k.by[p], k.remover, k.gone = seen{next.bytes, m.now}, nil, false
		default:
			p.forgets(path).by[nil] = seen{next.bytes, m.now}
		}
	}
	m.files[path] = next
}

func (m *model) Remove(t *rapid.T) {
	if p, a, path := m.pick(t); m.files[path] != nil && m.mayRemove(p, path) == "" {
		m.take(p, a, path)
	}
}

func (m *model) Rename(t *rapid.T) {
	p, a, from := m.pick(t)
	to, f := rapid.SampledFrom(modelPaths).Draw(t, "to"), m.files[from]
	if f == nil || to == from || m.mayRemove(p, from) != "" || !m.admits(p, a, to) {
		return
	}
	if old := m.files[to]; old != nil {
		a.Wrote(m.view(to), f.version)
		m.wrote(p, to, old, f)
	} else if a.Linked(from, to, f.version); p.knows(to).remover == p {
		m.wrote(p, to, p.knows(to).removed, f)
	} else {
		k, source := p.knows(to), p.knows(from)
		k.remover, k.gone = nil, false
		maps.DeleteFunc(source.by, func(_ *modelProcess, s seen) bool { return s.bytes == 0 })
		if len(source.by) > 0 || source.refused != 0 {
			k = p.forgets(to)
			k.by, k.refused = maps.Clone(source.by), source.refused
		}
	}
	m.take(p, a, from)
	m.files[to] = f
	m.sign(f, p)
}

func swapDirs[V *modelFile | *knowledge](byPath map[string]V) map[string]V {
	swapped := map[string]V{}
	for path, v := range byPath {
		swapped[strings.NewReplacer("a/", "b/", "b/", "a/").Replace(path)] = v
	}
	return swapped
}

func (m *model) ExchangeDirs(t *rapid.T) {
	p, a, _ := m.pick(t)
	a.MovedDir("a", "b", true)
	m.files, p.session.paths = swapDirs(m.files), swapDirs(p.session.paths)
}

func (m *model) Outside(t *rapid.T) {
	if _, _, path := m.pick(t); rapid.Bool().Draw(t, "delete") {
		delete(m.files, path)
	} else {
		m.files[path] = m.content(t, nil)
	}
}

func (m *model) Spawn(t *rapid.T) {
	parent, _, _ := m.pick(t)
	m.processes = append(m.processes, &modelProcess{
		real: &Reader{Session: parent.session.real, Parent: parent.real}, session: parent.session, parent: parent,
		role: rapid.SampledFrom([]Role{0, Viewer, Searcher}).Draw(t, "role"),
	})
}

func (m *model) Exit(t *rapid.T) {
	p, _, _ := m.pick(t)
	if p.parent == nil || slices.ContainsFunc(m.processes, func(q *modelProcess) bool { return q.parent == p }) {
		return
	}
	p.real.Forget(m.now)
	m.processes = slices.DeleteFunc(m.processes, func(q *modelProcess) bool { return q == p })
	for path, k := range p.session.paths {
		delete(k.by, p)
		if k.remover == p && (p.role != Searcher || k.by[nil].bytes == 0) {
			p.forgets(path)
		}
	}
}

func (m *model) Check(t *rapid.T) {
	for i, p := range m.processes {
		a := Actor{Reader: p.real, Role: p.role, Now: m.now}
		expect := func(what, path string, got Verdict, want Code) {
			if got.Code != want {
				t.Fatalf("process %d, %s %s: the gate says %q, the model %q", i, what, path, got.Code, want)
			}
		}
		for _, path := range modelPaths {
			if m.files[path] == nil {
				expect("create", path, a.MayCreate(path), m.mayCreate(p, path))
				continue
			}
			code, _ := p.standing(path, m.files[path].bytes)
			expect("write", path, a.MayWrite(m.view(path)), code)
			f := m.view(path)
			if f.Named, f.Clear = m.named(), Anyone; m.holdsWork(p, path) {
				f.Clear &^= Neighbour
			}
			expect("remove", path, a.MayRemove(f), m.mayRemove(p, path))
		}
	}
}

func TestTheGateAgreesWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{files: map[string]*modelFile{}}
		for _, path := range modelPaths[:3] {
			m.files[path] = m.content(t, nil)
		}
		for range 2 {
			s := &modelSession{real: &Session{}, paths: map[string]*knowledge{}}
			m.processes = append(m.processes, &modelProcess{real: &Reader{Session: s.real}, session: s})
		}
		t.Repeat(rapid.StateMachineActions(m))
	})
}
