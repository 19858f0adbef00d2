package tree

import (
	"errors"

	"golang.org/x/sys/unix"
)

// ErrLater makes Do run the attempt's pause, and then try again.
var ErrLater = errors.New("postponed")

// Remedy is something that a request tries once at most.
type Remedy uint8

// The remedies.
const (
	CatchUpWithWatcher Remedy = 1 << iota
	AwaitFreedSpace
	// MakeRoom has the history give up what it has kept.
	MakeRoom
	ScanForLinks
	// RenumberCopy gives a draft's copy of a file an inode number of its own.
	RenumberCopy
)

// Attempt is what a request carries from one try to the next.
type Attempt struct {
	tried Remedy // a set
	pause func()
}

// Tried reports whether the request has tried the remedy.
func (a *Attempt) Tried(remedy Remedy) bool { return a.tried&remedy != 0 }

// Try records the remedy as tried, and reports whether it was not before.
func (a *Attempt) Try(remedy Remedy) bool {
	first := !a.Tried(remedy)
	a.tried |= remedy
	return first
}

// Later returns ErrLater. Pause runs with no lock held.
func (a *Attempt) Later(pause func()) error {
	a.pause = pause
	return ErrLater
}

// Do runs step until it has an answer. Step changes nothing before it returns
// ErrLater or ErrGone. The caller holds no lock.
func (t *Tree) Do(a *Attempt, step func() error) error {
	for {
		switch err := step(); {
		case err == ErrLater:
			a.pause()
		case err == ErrGone && a.Try(CatchUpWithWatcher):
			t.CatchUp()
		case err == unix.ENOSPC && !a.Tried(AwaitFreedSpace) && t.AwaitFreed():
			a.Try(AwaitFreedSpace)
		default:
			return err
		}
	}
}
