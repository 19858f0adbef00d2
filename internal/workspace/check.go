package workspace

import (
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/rules/protect"
)

// op is a kind of change.
type op uint8

const (
	opAdd     op = iota // make something new at path
	opWrite             // change the subject's content in place
	opReplace           // put a new file at each of the subject's names
	opRemove            // remove the subject from path
	opMove              // rename source to target
	opLink              // give the subject the name path too
	opAlter             // change the subject's attributes
	opChange            // make one of a draft's changes at path
	// opFill is the second half of an add, a write or a replace that has been
	// allowed: it asks about the content, once that is known.
	opFill
)

// intent is a change that a request means to make.
type intent struct {
	op op
	// subject is what is there now. The check may add to its Paths.
	subject
	path string
	// kind is the S_IFMT bits of what is added, linked, removed or altered. It is
	// 0 to add a file with no name to the directory at path.
	kind uint32

	// For opAdd: a symlink's target, and the deepest directory that exists if
	// those below it are to be made too.
	symlinkTo, below string
	// For opChange: then says what exists once all are made.
	change *protect.Change
	then   protect.Has
	// For opMove.
	source, target *end
	exchange       bool
	// For opWrite and opFill through the mount. Without an edit, the handle is being opened.
	handle *Handle
	edit   edit
	// unmoved is set if the handle's paths have passed before, and cannot have changed since.
	unmoved bool
	// content is for opFill without a handle.
	content []byte
	// harmless is set for an opAlter that a file may get though it is linked from outside.
	harmless bool
	// condition, if set, comes before the gate. If it decides, the gate has no say.
	condition Condition

	outcome
}

// outcome is what the checks found out about a change that they allow.
type outcome struct {
	grant grant
	// verdict is the gate's, if the grant is untilWritten.
	verdict gate.Verdict
	watch   []protect.Watched
	// discardsUnread is set if the gate would have refused to replace or remove the
	// subject, had it applied. For a move, unread has each such file.
	discardsUnread bool
	unread         []subject
}

// check is the one sequence of checks. It changes no file, and the backing store
// does not hear of it. The gate remembers a refusal, and a provisional read that was used.
func (r *Request) check(in *intent) error {
	if refused := r.barred(in); refused != nil {
		return refused // it has been told
	}
	if r.Hooked != nil {
		r.joinCall(in)
	}
	if err := r.checkContainment(in); err != nil {
		return err
	}
	if err := r.deny(r.checkProtection(in)); err != nil {
		return err
	}
	if err := r.checkGate(in); err != nil {
		return err
	}
	return r.checkHistory(in)
}

// permit is check, for a request that goes on to make the change. It tells the backing store.
func (r *Request) permit(in *intent) error {
	if err := r.check(in); err != nil {
		return err
	}
	backing := r.w.backing
	_ = in.eachPath(func(path string) error {
		backing.WillChange(r.forBacking(), path)
		return nil
	})
	r.noteWork(in)
	if in.discardsUnread {
		backing.WillDiscardUnread(in.subject)
	}
	for _, s := range in.unread {
		backing.WillDiscardUnread(s)
	}
	return nil
}

// eachPath visits the paths that the change is yet to be checked at.
func (in *intent) eachPath(visit func(path string) error) error {
	paths := in.Paths
	switch {
	case in.op == opFill || in.unmoved:
		return nil
	case in.op == opAdd || in.op == opRemove || in.op == opChange:
		return visit(in.path)
	case in.op == opMove:
		paths = []string{in.source.path, in.target.path}
	case in.op == opLink:
		if err := visit(in.path); err != nil {
			return err
		}
	}
	for _, path := range paths {
		if err := visit(path); err != nil {
			return err
		}
	}
	return nil
}

// checkContainment holds a change to what the caller's mode may write. An
// operation may also ask it early, so that EROFS comes before the real directory's errno.
func (r *Request) checkContainment(in *intent) error {
	for dir := in.path; in.below != ""; {
		if dir = dir[:max(strings.LastIndexByte(dir, '/'), 0)]; dir == "" || dir == in.below {
			break
		} else if err := r.contain(dir); err != nil {
			return err
		}
	}
	if err := in.eachPath(r.contain); err != nil {
		return err
	}
	switch {
	case in.op == opMove:
		if err := r.SpareState(in.source.path, true); err != nil {
			return err
		}
		return r.SpareState(in.target.path, true)
	// An open for writing has already shown that a file's one name is inside.
	case in.op == opWrite && in.edit.kind == noEdit,
		in.op == opAlter && in.File != nil && !in.harmless && (in.Stat.Nlink > 1 || len(in.Writers) == 0):
		return r.containLinks(&in.subject)
	}
	return nil
}

// checkProtection applies the protected and hidden paths.
func (r *Request) checkProtection(in *intent) (err error) {
	c := r.checker()
	if in.File != nil {
		c.Locked[0] = in.ID
	}
	switch in.op {
	case opAdd:
		if in.below != "" {
			err = c.AddDirs(in.below, path.Dir(in.path))
		}
		if err == nil && in.kind != 0 {
			err = c.Add(in.path, in.kind, in.symlinkTo)
		}
	case opWrite:
		if in.handle == nil { // otherwise its open has asked
			err = r.mayOpen(in.subject)
		}
		if err == nil && !in.unmoved {
			in.watch, err = c.Write(in.Paths)
		}
	case opReplace:
		for i := 0; i < len(in.Paths) && err == nil; i++ {
			err = c.Add(in.Paths[i], unix.S_IFREG, "")
		}
	case opRemove:
		err = c.Remove(in.path, in.kind)
	case opMove:
		c.Locked = [...]filestate.ID{in.source.id(), in.target.id()}
		if in.source.emptied, err = c.Rename(in.source.path, in.target.path, in.source.mode()); err == nil && in.exchange {
			in.target.emptied, err = c.Rename(in.target.path, in.source.path, in.target.mode())
		}
	case opLink:
		if err = c.Link(in.Paths, in.path, in.kind); err == nil && in.File != nil {
			err = r.mayOpen(in.subject)
		}
	case opAlter:
		err = c.Alter(in.Paths, in.kind)
	case opChange:
		err = c.Change(*in.change, in.then)
	case opFill:
		if in.handle == nil {
			err = c.Fill(in.Paths, in.content)
		} else if len(in.handle.watch) > 0 {
			err = in.edit.check(c, in.handle)
		}
	}
	return err
}

// checkGate asks whether the caller has seen what it would destroy (judge.go).
func (r *Request) checkGate(in *intent) error {
	if in.condition != nil {
		if decided, err := in.condition(); decided || err != nil {
			return err
		}
	}
	switch {
	case (in.op == opAdd || in.op == opLink) && in.kind == unix.S_IFREG:
		return r.mayCreate(in.path)
	case in.op == opWrite:
		return r.mayWrite(in)
	case in.op == opReplace:
		return r.mayReplace(in, in.subject, subject{})
	case in.op == opRemove && in.File != nil:
		return r.mayRemove(in, in.subject)
	case in.op == opMove:
		if err := r.mayMove(in, in.source, in.target); err != nil || !in.exchange {
			return err
		}
		return r.mayMove(in, in.target, in.source)
	}
	return nil
}
