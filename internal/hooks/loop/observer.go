package loop

import (
	"slices"
	"sync/atomic"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
)

const (
	// maxKnown is how many of the latest files that it has seen an observer is told about.
	maxKnown    = 512
	maxRefusals = 8
	maxAdvised  = 256
	// maxFinished is how many commands may still be printing in the background.
	maxFinished = 8
)

// Observer is one conversation with a model.
type Observer struct {
	Session *gate.Session
	name    string
	// recalled is set if it has all that its conversation saw in earlier runs.
	recalled, forgetful atomic.Bool

	// Guarded by Agent.mu.
	known    []Known
	refusals []*api.Error
	finished []*Call
	batch    batch
	// advised has the paths that it was told to read, and whether it has tried since.
	advised map[string]bool
}

// Known is a file that an observer has seen.
type Known struct {
	Path string
	// Told is set once it has heard that the file has changed since.
	Told bool
	// Checked is the file's stamp when it was last compared with what the observer saw.
	Checked filestate.Stamp
}

// Knows notes that the observer has seen the file, or has been told of a change.
func (a *Agent) Knows(o *Observer, file Known) {
	a.mu.Lock()
	defer a.mu.Unlock()
	others := slices.DeleteFunc(o.known, func(k Known) bool { return k.Path == file.Path })
	o.known = append(latest(others, maxKnown-1), file)
}

// Checked notes a file's stamp, and leaves its place among the latest as it is.
func (a *Agent) Checked(o *Observer, path string, stamp filestate.Stamp) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.IndexFunc(o.known, func(k Known) bool { return k.Path == path }); i >= 0 {
		o.known[i].Checked = stamp
	}
}

// Known returns the files that the observer has lately seen.
func (a *Agent) Known(o *Observer) []Known {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(o.known)
}

// Advise notes that the observer is told to read a file. It reports whether that has been tried in vain.
func (a *Agent) Advise(o *Observer, path string) (inVain bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	inVain = o.advised[path]
	if o.advised == nil || len(o.advised) == maxAdvised {
		o.advised = map[string]bool{}
	}
	o.advised[path] = inVain
	return inVain
}

// FollowedAdvice notes a read of the file, whatever it showed.
func (a *Agent) FollowedAdvice(o *Observer, path string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, advised := o.advised[path]; advised {
		o.advised[path] = true
	}
}

// DropAdvice forgets the advice on a file that has been seen.
func (a *Agent) DropAdvice(o *Observer, path string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(o.advised, path)
}

// DropRefusal forgets the mount's refusal of a path, if the observer has yet to hear of it.
func (a *Agent) DropRefusal(o *Observer, path api.Path) {
	a.mu.Lock()
	defer a.mu.Unlock()
	o.refusals = slices.DeleteFunc(o.refusals, func(e *api.Error) bool { return e.Path == path })
}

// TakeRefusals returns what the mount has refused the observer since it last asked.
func (a *Agent) TakeRefusals(o *Observer) (refusals []*api.Error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	refusals, o.refusals = o.refusals, nil
	return refusals
}
