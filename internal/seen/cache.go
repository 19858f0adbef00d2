package seen

import (
	"container/list"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/pace"
	"guardfs/internal/rules/overwrite"
	"guardfs/internal/session"
	"guardfs/internal/versions"
)

const (
	// budget bounds the bytes kept of what sessions have observed.
	budget = 16 << 20
	// Limit is the largest file that is kept, or judged by its content.
	Limit = 4 << 20
	// A process that goes through files faster than this shows them to nobody.
	burst, interval = 64, 50 * time.Millisecond
)

// Cache keeps the content of recently observed versions, by hash. The zero value is ready.
type Cache struct {
	readers pace.Limiter
	judging sync.Mutex // guards every content's edits

	mu     sync.Mutex
	byHash map[gate.Hash]*list.Element
	recent list.List // of *entry, the latest first
	size   int
}

type entry struct {
	hash  gate.Hash
	bytes []byte
	since gate.Time // when it was first kept
	// edits are what each session has itself changed since it saw these bytes.
	edits map[*gate.Session]*overwrite.Edits
}

// Keep remembers the bytes of a version that the caller has read or written.
func (c *Cache) Keep(s versions.Locked, by session.Caller) {
	if c.lacks(s) && c.readers.Allow(by.PID, burst, interval) && versions.Guarded(by.Rights, s.Paths) {
		c.KeepAlways(s)
	}
}

func (c *Cache) lacks(s versions.Locked) bool {
	return s.Partial == nil && s.Stamp.Size <= Limit && c.find(s.Version) == nil
}

// KeepAlways is Keep, for a version that a model has been shown.
func (c *Cache) KeepAlways(s versions.Locked) {
	if !c.lacks(s) {
		return
	}
	content, err := Read(s.FD)
	if err != nil || !s.Unchanged() {
		return
	}
	hash := gate.Hash(xxh3.Hash128(content))
	s.Version.SetHash(hash)
	c.add(&entry{hash: hash, bytes: content})
}

// KeepBytes is Keep, for content that is at hand and will not be changed.
func (c *Cache) KeepBytes(s versions.Locked, content []byte) {
	if hash, ok := s.Version.Hash(); ok && s.Stat.Size <= Limit {
		c.add(&entry{hash: hash, bytes: content})
	}
}

// Imagine returns a version for content that no file has held: what a reader knows who saw only part of a change.
func (c *Cache) Imagine(content []byte) *gate.Version {
	v, hash := new(gate.Version), gate.Hash(xxh3.Hash128(content))
	v.SetHash(hash)
	c.add(&entry{hash: hash, bytes: content})
	return v
}

// Bytes returns a version's content, if it was kept. The version may be nil.
func (c *Cache) Bytes(v *gate.Version) (content []byte, kept bool) {
	if v != nil {
		if e := c.find(v); e != nil {
			return e.bytes, true
		}
	}
	return nil, false
}

// Read returns a regular file's content, up to just past Limit.
func Read(fd int) ([]byte, error) { return filestate.Read(fd, Limit+1) }

func (c *Cache) add(e *entry) {
	const overhead = 256
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byHash == nil {
		c.byHash = map[gate.Hash]*list.Element{}
	}
	if c.byHash[e.hash] != nil {
		return
	}
	e.since = gate.Time(time.Now().UnixNano())
	c.byHash[e.hash] = c.recent.PushFront(e)
	for c.size += len(e.bytes) + overhead; c.size > budget; {
		oldest := c.recent.Remove(c.recent.Back()).(*entry)
		delete(c.byHash, oldest.hash)
		c.size -= len(oldest.bytes) + overhead
	}
}

// Clear drops everything.
func (c *Cache) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byHash, c.size = nil, 0
	c.recent.Init()
}

// find returns the version's content, or nil if it was not kept.
func (c *Cache) find(v *gate.Version) *entry {
	hash, ok := v.Hash()
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.byHash[hash]
	if !ok || element == nil {
		return nil
	}
	c.recent.MoveToFront(element)
	return element.Value.(*entry)
}
