package workspace

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/history"
	"guardfs/internal/refusal"
	"guardfs/internal/versions"
)

// commit gives the new file its name. No other path is in use meanwhile.
func (r *request) commit(p *putting, t *target) error {
	switch {
	case p.ctx.Err() != nil:
		return refusal.At(gate.Aborted, t.path, "was left as it is, because the request was cancelled. Send it again.")
	case (t.File == nil) != (p.Operation == api.Create), t.path != string(p.Change.Path), p.Before != nil && t.Token != p.token:
		r.notices = nil
		return errOvertaken
	case t.File == nil:
		return r.introduce(p, t)
	}
	return r.update(p, t)
}

func (r *request) introduce(p *putting, t *target) (err error) {
	names, depth := strings.Split(t.missing(), "/"), len(t.Trail)
	parents, name := names[:len(names)-1], names[len(names)-1]
	p.renamed = true
	defer t.Here().AsDir().Invalidate(names[0], nil)
	defer func() {
		if err == nil {
			return
		}
		for _, made := range slices.Backward(t.Trail[depth:]) {
			if unix.Unlinkat(made.Dir.FD, made.Name, unix.AT_REMOVEDIR) == nil {
				made.Removed()
			}
		}
		if err == unix.EEXIST {
			err = errOvertaken
		}
	}()
	for _, parent := range parents {
		if err := r.makeParent(t, parent); err != nil {
			return err
		}
	}
	// What a name means can depend on the directories that are now there.
	if err := r.deny(r.checker().Add(t.path, unix.S_IFREG, "")); err != nil {
		return err
	}
	if err := r.check(&intent{op: opFill, subject: subject{Paths: []string{t.path}}, content: p.After}); err != nil {
		return err
	}
	if err := p.fresh.link(t.Here().FD, name); err != nil {
		return err
	}
	for _, made := range t.Trail[depth:] {
		r.made(made.Dir, made.Name, &made.Stat)
	}
	r.actor().Created(t.path, r.installed(p, []string{t.path}))
	return nil
}

// makeParent makes a directory where the walker is, and enters it.
func (r *request) makeParent(t *target, name string) error {
	dir := t.Here().AsDir()
	if err := unix.Mkdirat(dir.FD, name, dir.Mask(0o777, r.Umask())); err != nil {
		return err
	}
	if link, err := t.Step(name); err != nil || link == "" {
		return err
	}
	return errOvertaken
}

// update renames the new file onto each of the old one's names, so that hard
// links in the workspace stay one file. One outside it keeps the old content.
func (r *request) update(p *putting, t *target) (err error) {
	if err := r.check(&intent{op: opFill, subject: t.subject, content: p.After}); err != nil {
		return err
	}
	if err := p.fresh.resemble(t.FD, t.Stat); err != nil {
		return err
	}
	if p.Versions != nil {
		r.observeForAll(t.subject) // naming the version is as good as reading it
	}
	// The last close frees the old content, which the caller need not wait for.
	if t.Stat.Size > versions.Chunk {
		if held, err := unix.FcntlInt(uintptr(t.FD), unix.F_DUPFD_CLOEXEC, 0); err == nil {
			p.fresh.replaced = held
		}
	}
	old, done := t.View(), 0
	for ; done < len(t.Paths); done++ {
		if err = r.replaceName(p, t, t.Paths[done]); err != nil {
			break
		}
	}
	if done > 0 {
		old.Paths = old.Paths[:done]
		r.actor().Wrote(old, r.installed(p, old.Paths))
	}
	if done > 0 && err != nil {
		return refusal.At(gate.IOError, t.path, "was written, but not its hard link "+api.Path(t.Paths[done]).String()+". Read both, and link them again.")
	}
	return err
}

func (r *request) replaceName(p *putting, t *target, path string) (err error) {
	entry := t.entry
	if path != t.path {
		other := r.w.tree.Walker()
		defer other.Close()
		if entry, err = other.Resolve(path); err != nil {
			return err
		} else if entry.Path() != path || entry.Node.File() != t.ID {
			return tree.ErrGone
		}
	}
	s := t.subject
	s.Paths = []string{path}
	var kept pendingRecords
	defer func() { r.commitOrAbort(&kept, err) }()
	if err := r.willRemove(&kept, history.Replace, s, entry.Dir.FD, entry.Name); err != nil {
		if len(r.notices) > 0 && r.notices[len(r.notices)-1].kind == api.Refused {
			return r.notices[len(r.notices)-1].Error // it says more than the errno
		}
		return err
	}
	if err := p.fresh.replace(entry.Dir, entry.Name); err != nil {
		return err
	}
	p.renamed = true
	if s.Changer != nil && len(t.Paths) == 1 {
		entry.InvalidateUnused() // it has not moved outside since a session last changed it
	} else {
		entry.Dir.Invalidate(entry.Name, entry.Node)
	}
	entry.Removed()
	r.touched(s, entry.Node)
	return nil
}

// installed records the new file, which is now at paths, and returns its version.
func (r *request) installed(p *putting, paths []string) *gate.Version {
	version := &gate.Version{Author: r.Author, Made: r.now}
	version.SetHash(p.hash)
	st := p.fresh.finish()
	s := r.w.files.LockNew(filestate.IDOf(st), p.fresh.fd, st, paths)
	defer r.w.files.Unlock(s)
	r.w.endEdit(s.File)
	s.Installed(r.Session, version)
	r.w.remember(s.File)
	r.w.seen.KeepBytes(s, p.After)
	for _, path := range paths {
		r.appeared(path, s.FD, st)
	}
	r.w.events.Emit(api.Wrote, r.Caller, paths[0], s.Token)
	p.Version, p.Size = s.Token.Text(), int64(len(p.After))
	return version
}
