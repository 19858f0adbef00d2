package seen

import (
	"slices"

	"guardfs/gate"
	"guardfs/internal/rules/overwrite"
	"guardfs/internal/versions"
)

// Proposal is new content for a file that its writer has read only provisionally.
type Proposal struct {
	Writer *gate.Session
	// Last is the version that the writer last observed, or nil.
	Last *gate.Version
	Next []byte
	// Prefix is set if Next may be only the start of the content.
	Prefix bool
	// Appends is set if Next comes of an append.
	Appends bool
}

// IsEdit reports whether the proposal edits the file, and does not replace what
// its writer has not seen. Current is as Read gives it. A file over Limit passes.
func (c *Cache) IsEdit(s versions.Locked, current []byte, p Proposal) bool {
	if len(current) > Limit {
		return true
	}
	if p.Prefix {
		// The rest is taken to be the agent's old copy, if it has one.
		rest, kept := c.Bytes(p.Last)
		if !kept {
			rest = current
		}
		p.Next = slices.Concat(p.Next, rest[min(len(p.Next), len(rest)):])
	}
	if p.Last == nil || c.tookBackOwn(p, s.Version) {
		return !overwrite.KeepsLittle(current, p.Next)
	}
	return c.keepsOthersWork(p, current)
}

// tookBackOwn reports whether the writer itself has put back content from before
// its last change, as `git checkout FILE` does.
func (c *Cache) tookBackOwn(p Proposal, now *gate.Version) bool {
	earlier := c.find(now)
	return now.By(p.Writer) && now.Inherited == 0 && p.Last.By(p.Writer) && earlier != nil && earlier.since < p.Last.Made
}

// keepsOthersWork is false if the bytes that were seen are no longer known.
func (c *Cache) keepsOthersWork(p Proposal, current []byte) bool {
	seen := c.find(p.Last)
	if seen == nil {
		return false
	}
	c.judging.Lock()
	defer c.judging.Unlock()
	own := seen.edits[p.Writer]
	if overwrite.Undoes(seen.bytes, current, p.Next, own) {
		return false
	}
	if own == nil {
		if own = new(overwrite.Edits); seen.edits == nil {
			seen.edits = map[*gate.Session]*overwrite.Edits{}
		}
		seen.edits[p.Writer] = own
	}
	own.Add(current, p.Next)
	return true
}
