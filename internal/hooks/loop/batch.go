package loop

import "guardfs/gate"

// maxLessons bounds what one batch can take back. Past it, a result shows no change.
const maxLessons = 1024

// batch is an observer's latest calls, whose results reach the model as one text.
type batch struct {
	name    string
	size    int
	lessons []Lesson
}

// Lesson is what an observer had seen of a file before a result showed it a change.
type Lesson struct {
	Path   string
	Before *gate.Version
	At     gate.Time
}

// Extend adds a result's size to the batch of that name, and returns where it starts.
func (a *Agent) Extend(o *Observer, name string, size int) (start int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if o.batch.name != name {
		o.batch = batch{name: name}
	}
	o.batch.size += size
	return o.batch.size - size
}

// MayTakeBack notes a lesson that a later result may push out of the batch's text.
// It reports false if there is no room for it.
func (a *Agent) MayTakeBack(o *Observer, l Lesson) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(o.batch.lessons) == maxLessons {
		return false
	}
	o.batch.lessons = append(o.batch.lessons, l)
	return true
}

// TakeBack returns those lessons, oldest first, and forgets them.
func (a *Agent) TakeBack(o *Observer) (lessons []Lesson) {
	a.mu.Lock()
	defer a.mu.Unlock()
	lessons, o.batch.lessons = o.batch.lessons, nil
	return lessons
}
