package tree

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// The last close of a removed file is what frees it, which takes longer than
// the unlink did and may wait for the disk. So it is done beside the requests.
const (
	maxClosers = 16
	// smallBlocks is the most, in 512-byte blocks, whose freeing is put off.
	smallBlocks = 2048
	// maxBatch is how many descriptors one closer is woken for.
	maxBatch = 16
	// closeDelay is how long a smaller batch waits.
	closeDelay = 5 * time.Millisecond
)

// closeLimits keeps those that wait to a small share of the daemon's descriptors.
var closeLimits = sync.OnceValues(func() (closers, batch int) {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	share := int(min(max(limit.Cur/16, 1), maxClosers*maxBatch))
	return max(share/maxBatch, 1), min(share, maxBatch)
})

// closer closes the descriptors of removed files in the background.
type closer struct {
	mu      sync.Mutex // guards the rest
	idle    sync.Cond  // signalled when running falls
	waiting []int
	running int
	timer   *time.Timer
}

// close closes fd soon. If too many are waiting, it waits with them.
func (c *closer) close(fd int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, batch := closeLimits()
	if c.waiting = append(c.waiting, fd); len(c.waiting) >= batch {
		c.startLocked()
	} else if c.timer == nil {
		c.timer = time.AfterFunc(closeDelay, c.flush)
	}
}

func (c *closer) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = nil
	c.startLocked()
}

func (c *closer) startLocked() {
	c.idle.L = &c.mu
	for closers, _ := closeLimits(); c.running == closers; {
		c.idle.Wait()
	}
	if len(c.waiting) == 0 {
		return
	}
	batch := c.waiting
	c.waiting = nil
	c.running++
	go func() {
		for _, fd := range batch {
			unix.Close(fd)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.running--
		c.idle.Broadcast()
	}()
}

// AwaitFreed returns once removed files have given back their space, and reports
// if any had yet to.
func (t *Tree) AwaitFreed() bool {
	c := &t.closer
	c.mu.Lock()
	defer c.mu.Unlock()
	some := c.running > 0 || len(c.waiting) > 0
	for c.startLocked(); c.running > 0; {
		c.idle.Wait()
	}
	return some
}

// CloseAfterReply keeps a close out of the time that the caller waits.
func (t *Tree) CloseAfterReply(fd int) {
	select {
	case t.afterReply <- fd:
	default:
		unix.Close(fd)
	}
}

// Replied closes what CloseAfterReply was given, while the caller wakes up.
func (t *Tree) Replied() {
	for {
		select {
		case fd := <-t.afterReply:
			unix.Close(fd)
		default:
			return
		}
	}
}
