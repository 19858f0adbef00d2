package workspace

import (
	"container/list"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"guardfs/gate"
	"guardfs/internal/rules/overwrite"
)

const (
	// seenBudget bounds the bytes kept of what sessions have observed.
	seenBudget = 16 << 20
	// seenLimit is the largest file that is kept, or judged by its content.
	seenLimit = 4 << 20
	// A process that goes through files faster than this shows them to nobody.
	seenBurst, seenInterval = 64, 50 * time.Millisecond
)

// seenBytes keeps the content of recently observed versions, by hash.
type seenBytes struct {
	pace    pacer
	judging sync.Mutex // guards every content's edits

	mu     sync.Mutex
	byHash map[gate.Hash]*list.Element
	recent list.List // of *seenContent, the latest first
	size   int
}

type seenContent struct {
	hash  gate.Hash
	bytes []byte
	// edits are what each session has itself changed since it saw these bytes.
	edits map[*gate.Session]*overwrite.Edits
}

// keep remembers the bytes of a version that the caller has read or written.
func (w *Workspace) keep(s subject, c Caller) {
	if s.partial != nil || s.stamp.Size > seenLimit || w.seen.find(s.version) != nil || !w.seen.pace.allow(c.PID, seenBurst, seenInterval) ||
		!guarded(c.Rights, s.paths) {
		return
	}
	content, err := readSmall(s.fd)
	if err != nil || !s.unchanged() {
		return
	}
	hash := gate.Hash(xxh3.Hash128(content))
	s.version.SetHash(hash)
	w.seen.add(&seenContent{hash: hash, bytes: content})
}

func (sb *seenBytes) add(content *seenContent) {
	const overhead = 256
	sb.mu.Lock()
	defer sb.mu.Unlock()
	if sb.byHash == nil {
		sb.byHash = map[gate.Hash]*list.Element{}
	}
	if sb.byHash[content.hash] != nil {
		return
	}
	sb.byHash[content.hash] = sb.recent.PushFront(content)
	for sb.size += len(content.bytes) + overhead; sb.size > seenBudget; {
		oldest := sb.recent.Remove(sb.recent.Back()).(*seenContent)
		delete(sb.byHash, oldest.hash)
		sb.size -= len(oldest.bytes) + overhead
	}
}

func (sb *seenBytes) clear() {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	sb.byHash, sb.size = nil, 0
	sb.recent.Init()
}

// find returns the version's content, or nil if it was not kept.
func (sb *seenBytes) find(v *gate.Version) *seenContent {
	hash, ok := v.Hash()
	sb.mu.Lock()
	defer sb.mu.Unlock()
	element := sb.byHash[hash]
	if !ok || element == nil {
		return nil
	}
	sb.recent.MoveToFront(element)
	return element.Value.(*seenContent)
}

// Seen returns the bytes that the caller last observed at path, and those there now.
func (w *Workspace) Seen(c Caller, path string) (seen, now []byte, err error) {
	r := w.bySocket(c)
	err = r.query(path, func(s subject) (err error) {
		if err := r.mayRead(s, path); err != nil {
			return err
		}
		last := r.actor().LastSeen(s.view())
		if last == nil {
			return problem(gate.NotObserved, path, "has not been read in this session. Read it.")
		}
		kept := w.seen.find(last)
		if kept == nil || s.st.Size > seenLimit {
			return problem(gate.TooLarge, path, "is too large, or was read too long ago, to compare. Read it again.")
		}
		seen = kept.bytes
		now, err = readSmall(s.fd)
		return err
	})
	return seen, now, coded(path, err)
}
