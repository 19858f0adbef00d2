package gitrepo

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// entryCost is roughly what an empty entry takes, so the count is bounded too.
const entryCost = 256

// A cache keeps values within a budget of bytes. It drops entries at random to
// make room, and always keeps the newest.
type cache[V any] struct {
	budget int

	mu      sync.Mutex
	entries map[string]costed[V] // guarded by mu
	used    int                  // guarded by mu
}

type costed[V any] struct {
	value V
	cost  int
}

func (c *cache[V]) get(key string) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, ok := c.entries[key]
	return entry.value, ok
}

func (c *cache[V]) put(key string, value V, cost int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[string]costed[V]{}
	}
	cost += entryCost + len(key)
	c.used += cost - c.entries[key].cost
	delete(c.entries, key)
	for old, entry := range c.entries {
		if c.used <= c.budget {
			break
		}
		c.used -= entry.cost
		delete(c.entries, old)
	}
	c.entries[key] = costed[V]{value, cost}
}

type stamp struct {
	dev, ino     uint64
	size         int64
	mtime, ctime unix.Timespec
}

func stampOf(st *unix.Stat_t) stamp {
	return stamp{uint64(st.Dev), st.Ino, st.Size, st.Mtim, st.Ctim} //nolint:unconvert // 32 bits on some ports
}

// settled reports whether any later change must give another stamp. Two changes
// within one tick of the file system's clock can share one.
func (s stamp) settled(now time.Time) bool {
	tick := 20 * time.Millisecond
	if s.ctime.Nsec == 0 {
		tick = 2 * time.Second
	}
	return now.Sub(time.Unix(s.ctime.Unix())).Abs() > tick
}

// A fileCache keeps what files parse to.
type fileCache[V any] struct {
	limit int64 // the largest file
	cache cache[parsed[V]]
	// loading makes callers share one parse of a large file.
	loading sync.Mutex
}

type parsed[V any] struct {
	stamp stamp
	value V
}

// A parser returns a file's meaning and roughly the bytes that it takes.
type parser[V any] func(data []byte) (value V, cost int)

// at returns what the file at path parses to now, or the zero value.
func (c *fileCache[V]) at(d *disk, path string, parse parser[V]) (value V) {
	n, err := d.follow(path)
	if err != nil {
		return value
	}
	defer n.close()
	return c.of(&n, "", parse)
}

// of is at for an open file. variant names whatever else the parse depends on.
func (c *fileCache[V]) of(n *node, variant string, parse parser[V]) (value V) {
	key, current := variant+n.path, stampOf(&n.stat)
	if hit, ok := c.cache.get(key); ok && hit.stamp == current {
		return hit.value
	}
	c.loading.Lock()
	defer c.loading.Unlock()
	if hit, ok := c.cache.get(key); ok && hit.stamp == current {
		return hit.value
	}
	settled := current.settled(time.Now())
	data, err := n.read(c.limit)
	if err != nil {
		return value
	}
	value, cost := parse(data)
	if settled {
		c.cache.put(key, parsed[V]{current, value}, cost)
	}
	return value
}

func asText(data []byte) (string, int) { return string(data), len(data) }
