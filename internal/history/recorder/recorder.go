package recorder

import (
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/history/journal"
	"guardfs/internal/rules/classify"
	"guardfs/internal/session"
	"guardfs/internal/versions"
)

// scratchLife is how long a directory's class is remembered.
const scratchLife = time.Second

// Recorder records the changes of one workspace.
type Recorder struct {
	root *containment.Root
	tree *tree.Tree
	// store is nil if there is none to use. Broken then says why, unless none is wanted.
	store  *journal.Store
	broken error
	limits atomic.Pointer[session.Rights] // whose limits the store has
	warned atomic.Pointer[session.Session]

	snapshots snapshots
	late      lateWatch

	mu      sync.Mutex // guards the rest
	classes map[classedDir]classify.DirClass
	since   time.Time
}

type classedDir struct {
	by  *classify.Classifier
	dir string
}

// New returns a recorder that keeps nothing until Open, as a draft's never does.
func New(root *containment.Root, nodes *tree.Tree) *Recorder {
	return &Recorder{root: root, tree: nodes}
}

// Open starts to record in the store at dir. Without a usable one, the workspace works on.
func (rec *Recorder) Open(dir string) {
	top, _ := filestate.Look(rec.root, ".") // without it, files are told apart by number and time
	rec.store, rec.broken = journal.Open(dir, top.Dev)
}

// Store returns the store, or why there is none.
func (rec *Recorder) Store() (*journal.Store, error) { return rec.store, rec.broken }

// Records reports whether changes made with those rights go into a history.
func (rec *Recorder) Records(rights *session.Rights) bool {
	return rec.store != nil && rights.Policy.History.Enabled
}

// Stir puts background work off: the workspace is in use.
func (rec *Recorder) Stir() {
	if rec.store != nil {
		rec.store.Stir()
		rec.snapshots.stirred.Store(true)
	}
}

// MayHoldRoom reports whether a write may have failed for space that the history holds.
func (rec *Recorder) MayHoldRoom() bool {
	return rec.store != nil && (rec.late.holdsFiles() || rec.store.DiskIsFull())
}

// MakeRoom lets go of removed files, and on a full disk gives up kept content. It
// reports whether it freed anything.
func (rec *Recorder) MakeRoom() bool {
	released := rec.endLate(true)
	return rec.store != nil && rec.store.DiskIsFull() && rec.store.MakeRoom() || released
}

// CatchUp records what is due, for a command that is about to read the journal.
func (rec *Recorder) CatchUp() { rec.flush(false) }

// Flush also takes the snapshots that wait for calm.
func (rec *Recorder) Flush() { rec.flush(true) }

func (rec *Recorder) flush(all bool) {
	if rec.store != nil {
		rec.endLate(false) // an undo may move them back, and a pruning free them
		rec.checkLate()
		rec.drain(all)
		rec.store.Checkpoint()
	}
}

// Close flushes, and releases the store.
func (rec *Recorder) Close() {
	if rec.Flush(); rec.store != nil {
		rec.endLate(true)
		rec.store.Close()
	}
}

// IsScratch reports whether a path is scratch for those rights. It may be a second out of date.
func (rec *Recorder) IsScratch(rights *session.Rights, file string, isDir bool) bool {
	if !isDir {
		return rights.Classifier.Scratch(file, rec.IsScratch(rights, path.Dir(file), true))
	}
	rec.mu.Lock()
	if rec.classes == nil || time.Since(rec.since) > scratchLife {
		rec.classes, rec.since = map[classedDir]classify.DirClass{}, time.Now()
	}
	known := rec.classes
	rec.mu.Unlock()
	return rec.classOf(known, classedDir{rights.Classifier, file}).Scratch
}

func (rec *Recorder) classOf(known map[classedDir]classify.DirClass, key classedDir) (class classify.DirClass) {
	rec.mu.Lock()
	class, ok := known[key]
	rec.mu.Unlock()
	if !ok && key.dir != "." {
		class = key.by.DirBelow(rec.classOf(known, classedDir{key.by, path.Dir(key.dir)}), key.dir)
		rec.mu.Lock()
		defer rec.mu.Unlock()
		known[key] = class
	}
	return class
}

func (rec *Recorder) forgetClasses() {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.classes = nil
}

// Lasting returns the name that a session has in the history.
func (rec *Recorder) Lasting(s *session.Session) string { return rec.LastingName(s.Name) }

// LastingName is Lasting by the session's name.
func (rec *Recorder) LastingName(name string) string {
	if session.IsNumbered(name) && rec.store != nil {
		return rec.store.Unique(name)
	}
	return name
}

// Shown is the reverse of Lasting, for a session of this daemon's.
func (rec *Recorder) Shown(lasting string) string {
	if rec.store == nil {
		return lasting
	}
	return strings.TrimSuffix(lasting, rec.store.Unique(""))
}

// Judge is the request that an Author records for.
type Judge interface {
	// MayLose judges destroying a file, at that path, whose content cannot be kept.
	MayLose(s versions.Locked, path string, cause error) error
	// MayOrphanWriter judges replacing or removing a file that is open for writing.
	MayOrphanWriter(s versions.Locked, replaces bool) error
	// Warn gives the caller a line that is no refusal.
	Warn(line string)
}

// Author records one caller's changes.
type Author struct {
	*Recorder
	Caller session.Caller
	Judge  Judge
	// As, if set, is the session in whose name guardfs itself makes the changes.
	// They are all kept, whatever their paths and the limits.
	As string
	// Built is set if what the change leaves is build output, and Committed if git has found what it removes to be that.
	Built, Committed bool
}

// Valuable reports whether a path may hold work: it is in the real directory, and
// neither scratch nor one of git's own files in git's hands.
func (a Author) Valuable(file string, mode uint32) bool {
	switch kind := mode & unix.S_IFMT; {
	case a.store == nil && a.broken == nil, file == "", kind == unix.S_IFSOCK || kind == unix.S_IFCHR || kind == unix.S_IFBLK:
		return false
	case a.As != "":
		return true
	case strings.Contains(file, ".git") && classify.InGit(file):
		// On the mount, guardfs itself is `guardfs commit`.
		program := a.Caller.Author.Program
		return program != "git" && (program != journal.OwnProgram || a.Caller.Thread == 0)
	default:
		return !a.IsScratch(a.Caller.Rights, file, kind == unix.S_IFDIR)
	}
}

// records reports whether the caller's changes to valuable paths go into the history.
func (a Author) records() bool {
	enabled := a.As != "" || a.Caller.Rights.Policy.History.Enabled
	if enabled && a.broken != nil {
		a.Unkept(a.broken)
	}
	return enabled && a.store != nil
}

// keeps reports whether the caller's changes to a path go into the history.
func (a Author) keeps(file string, mode uint32) bool { return a.Valuable(file, mode) && a.records() }

// Unkept tells a session, once, that its changes cannot be undone.
func (a Author) Unkept(cause error) {
	if a.warned.Swap(a.Caller.Session) != a.Caller.Session {
		a.Judge.Warn("guardfs: warning: changes are not being kept for undo: " + cause.Error())
	}
}

// Limit makes the store follow the limits of those rights.
func (rec *Recorder) Limit(rights *session.Rights) {
	if rec.limits.Load() != rights {
		rec.limits.Store(rights)
		limits := rights.Policy.History
		rec.store.SetLimits(&journal.Limits{
			Bytes: int64(limits.MaxMiB) << 20, Age: time.Duration(limits.MaxDays) * 24 * time.Hour, Regenerable: rights.Classifier.Regenerable,
		})
	}
}

// record starts a record of the caller's.
func (a Author) record(op journal.Op, file string, before filestate.State) *journal.Record {
	a.Limit(a.Caller.Rights)
	r := &journal.Record{Op: op, Session: a.As, Program: journal.OwnProgram, Path: file, Before: journal.State{State: before}, Built: a.Built}
	if a.As == "" {
		r.Session, r.Program = a.Lasting(a.Caller.Session), a.Caller.Author.Program
	}
	return r
}

// note writes a record that keeps nothing, so its failure stops no session.
func (a Author) note(r *journal.Record) error {
	err := a.store.Append(r)
	if err != nil && a.As == "" {
		a.Unkept(err)
		return nil
	}
	return err
}

// Refused puts a refusal in the log.
func (a Author) Refused(refusal *api.Error, letThrough bool) {
	if a.Records(a.Caller.Rights) {
		r := a.record(journal.Refuse, string(refusal.Path), filestate.State{})
		if r.To = refusal.Error(); letThrough {
			r.To = "(let through) " + r.To
		}
		_ = a.store.Append(r) // the caller has been told
	}
}

// SetAside puts in the log that what a record has kept is others' work, which is not back.
func (rec *Recorder) SetAside(gone *journal.Record, head, whose string) {
	r := &journal.Record{Op: journal.SetAside, Session: gone.Session, Program: gone.Program, Path: gone.Path, To: "work done " + whose, Offset: int64(gone.ID)}
	r.After.Target = head
	_ = rec.store.Append(r) // the sessions are told all the same
}

// StateOf describes a file for a record. Reading a symlink moves its access
// time, which is put back.
func StateOf(fd int, st *unix.Stat_t) filestate.State {
	state := filestate.Of(fd, st)
	var now unix.Stat_t
	if state.Target != "" && unix.Fstat(fd, &now) == nil && now.Atim != st.Atim {
		if unix.UtimesNanoAt(fd, "", []unix.Timespec{st.Atim, {Nsec: unix.UTIME_OMIT}}, unix.AT_EMPTY_PATH) == nil {
			_ = unix.Fstat(fd, st)
		}
	}
	return state
}
