package sandbox

import (
	"bytes"
	"encoding/binary"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/held/settings"
)

const (
	// watchAfter spares short runs the milliseconds that inotify takes to close.
	watchAfter  = 100 * time.Millisecond
	watchEvents = unix.IN_CLOSE_WRITE | unix.IN_MOVE | unix.IN_CREATE | unix.IN_DELETE | unix.IN_ATTRIB
)

// watcher knows which copies an inotify event concerns.
type watcher struct {
	fd        int
	interests map[interest][]*privateCopy
}

// interest is one name in a watched directory, or with "" every name.
type interest struct {
	watch int
	name  string
}

func (c *copies) startWatching() {
	if len(c.list) > 0 {
		time.AfterFunc(watchAfter, c.watch)
	}
}

// watch syncs after each change. If the user is out of inotify watches, the
// files are still saved at the end.
func (c *copies) watch() {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return
	}
	w := watcher{fd, map[interest][]*privateCopy{}}
	events := make([]byte, 16<<10)
	for due := c.list; err == nil || err == unix.EINTR; {
		for _, p := range due {
			c.mu.Lock()
			_ = p.cover() // a missing file takes no mount, until it is made
			c.follow(w, p)
			_ = c.sync(p) // finish tries again, and reports
			c.mu.Unlock()
		}
		var n int
		n, err = unix.Read(fd, events)
		due = w.concerned(events[:max(n, 0)], c.list)
	}
}

// follow watches each place from which a change can come to the copy.
func (c *copies) follow(w watcher, p *privateCopy) {
	for root, top := range map[*containment.Root]string{p.top: p.name("."), c.actual: p.realName(".")} {
		w.add(p, root, filepath.Dir(top), filepath.Base(top))
		if p.Dir {
			t, _ := scan(root, top)
			for _, dir := range t.dirs {
				w.add(p, root, filepath.Join(top, dir), "")
			}
		}
	}
	if c.store != nil && (p.Held || len(p.Keys) > 0) {
		w.add(p, c.actual, settings.Relative(settings.Records(c.held.State, c.held.Workspace, c.held.Layer)), "")
	}
}

// add watches a name in a directory. If that is missing, it watches for it to be made.
func (w watcher) add(p *privateCopy, root *containment.Root, dir, name string) {
	fd, err := root.Open(dir, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil && dir != "." {
		w.add(p, root, filepath.Dir(dir), filepath.Base(dir))
		fd, err = root.Open(dir, unix.O_PATH|unix.O_DIRECTORY) // it may have been made meanwhile
	}
	if err != nil {
		return
	}
	defer unix.Close(fd)
	watch, err := unix.InotifyAddWatch(w.fd, containment.ProcPath(fd), watchEvents)
	if key := (interest{watch, name}); err == nil && !slices.Contains(w.interests[key], p) {
		w.interests[key] = append(w.interests[key], p)
	}
}

// concerned returns those of all that the events may have changed.
func (w watcher) concerned(events []byte, all []*privateCopy) (due []*privateCopy) {
	for len(events) >= unix.SizeofInotifyEvent {
		var event unix.InotifyEvent
		_, _ = binary.Decode(events, binary.NativeEndian, &event) // the length has been checked
		name := string(bytes.TrimRight(events[unix.SizeofInotifyEvent:][:event.Len], "\x00"))
		events = events[unix.SizeofInotifyEvent+event.Len:]
		switch {
		case event.Mask&(unix.IN_Q_OVERFLOW|unix.IN_IGNORED) != 0:
			due = append(due, all...)
			maps.DeleteFunc(w.interests, func(key interest, _ []*privateCopy) bool { return key.watch == int(event.Wd) })
		case event.Mask != unix.IN_CREATE: // a new file is still being written
			due = slices.Concat(due, w.interests[interest{int(event.Wd), name}], w.interests[interest{int(event.Wd), ""}])
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(p *privateCopy) bool { return !slices.Contains(due, p) })
}
