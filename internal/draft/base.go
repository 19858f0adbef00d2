package draft

import (
	"path"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/gitrepo"
	"guardfs/internal/rules/classify"
)

const (
	// summedUpTo is the largest file whose base survives a touch outside.
	summedUpTo = filestate.HashLimit
	// A base's content is kept for the patch, in case the real file changes.
	keptOfOne, keptInAll = 1 << 20, 64 << 20
)

// base is what the draft showed at a path before it first changed it. A path
// that held nothing has none.
type base struct {
	side
	content []byte // nil if it was not kept
	// blind is set if the gate would have refused to replace it, had it applied.
	blind bool
}

// Covers reports whether the draft has its own say on a path, so that the real
// one no longer shows through.
func (d *Draft) Covers(file string) bool {
	fd, err := d.upper.Open(file, unix.O_PATH)
	if err == nil {
		unix.Close(fd)
	}
	return err != unix.ENOENT
}

// conceals is Covers, and also true below a directory that was removed and made again.
func (d *Draft) conceals(file string) bool {
	if d.Covers(file) {
		return true
	}
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if fd, err := d.upper.Open(dir, unix.O_PATH); err == nil {
			var mark [1]byte
			_, err = unix.Getxattr(containment.ProcPath(fd), "user.overlay.opaque", mark[:])
			unix.Close(fd)
			if err == nil && mark[0] == 'y' {
				return true
			}
		}
	}
	return false
}

// noteBase comes before each change of a path. It notes the
// base, unless the draft has changed the path before. Regenerable tells which
// files are not worth reading for that.
func (d *Draft) noteBase(file string, regenerable func(string) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// The overlay copies the directories above it too.
	for ; file != "." && file != "" && !d.Covers(file); file = path.Dir(file) {
		old := d.bases[file]
		// What cannot be looked at gets no base, and would conflict.
		now, _ := look(d.view, file)
		if old != nil && (old.ID == now.ID && old.Stamp == now.Stamp && old.SameRights(now) || d.conceals(file)) {
			continue
		}
		d.setBaseLocked(d.view, file, now, regenerable)
	}
}

// Applied moves the base on at a path that has just been applied, for a draft that stays.
func (d *Draft) Applied(file string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now, _ := look(d.real, file) // what cannot be looked at would conflict
	// Rights that the real directory decided must not look like the draft's change.
	if own, _ := look(d.upper, file); own.Kind() == now.Kind() {
		now.Mode, now.UID, now.GID = own.Mode, own.UID, own.GID
	}
	d.setBaseLocked(d.real, file, now, func(string) bool { return false })
}

func (d *Draft) setBaseLocked(root *containment.Root, file string, now side, regenerable func(string) bool) {
	if old := d.bases[file]; old != nil {
		d.spare += int64(len(old.content))
		delete(d.bases, file)
	}
	if now.Exists() {
		d.bases[file] = d.newBaseLocked(root, file, now, regenerable)
	}
}

func (d *Draft) newBaseLocked(root *containment.Root, file string, now side, regenerable func(string) bool) *base {
	b := &base{side: now}
	switch {
	case !now.IsFile() || now.Size > summedUpTo && !gitrepo.IsIndex(file, now.Size) || regenerable(file):
	case now.Size > min(keptOfOne, d.spare) || classify.InGit(file):
		_ = hash(&b.side, root, file) // its stamp will do
	default:
		if content, err := filestate.ReadPath(root, file, now.Size+1); err == nil {
			b.content, b.Sum = content, filestate.SumOf(content)
			d.spare -= int64(len(content))
		}
	}
	// Written to meanwhile, it has no one content. Its stamp gives a conflict.
	if again, _ := look(root, file); b.Sum.Known() && again.Ctime != now.Ctime {
		return &base{side: now}
	}
	return b
}

// markUnread notes that a file, described by st, is about to be replaced by a
// session that has not read it. If that is a version which the real directory
// got after the draft began, the draft did not start from it.
func (d *Draft) markUnread(file string, st *unix.Stat_t) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// git reads what it needs, under its own locks.
	if b := d.bases[file]; b != nil && b.Size == st.Size && b.Mtime == st.Mtim.Nano() && !classify.InGit(file) {
		b.blind = b.Ctime > d.Started.UnixNano()
	}
}

// Copies lists the real files of which the draft has its own copy, changed or
// not. It leaves out those for which a touch would count as a change.
func (d *Draft) Copies() (files []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for file, b := range d.bases {
		if b.Sum.Known() && !classify.InGit(file) && d.Covers(file) {
			files = append(files, file)
		}
	}
	return files
}
