package fileservice

import (
	"bytes"
	"errors"
	"io"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/history/recorder"
	"guardfs/internal/rules/protect"
	"guardfs/internal/versions"
	"guardfs/internal/workspace"
)

// body is the new content of a write. A small one is held in memory. A larger one
// goes straight into a file beside its target, which as a rule is then the new file.
type body struct {
	// head has all of a small one, and otherwise as much as protection may look at.
	head     []byte
	size     int64
	spool    *replace.File
	meantFor identity
}

// identity is what a new file's place and first rights depend on.
type identity struct {
	path   string
	exists bool
}

func (t target) identity() identity { return identity{t.path, t.File != nil} }

// receive reads the content of a write, which may take its sender a while.
func (p *putting) receive() (err error) {
	if p.Edit != nil {
		return nil
	}
	b := &p.body
	if b.head, err = io.ReadAll(io.LimitReader(p.Content, uncounted+1)); err != nil {
		return err
	} else if b.size = int64(len(b.head)); b.size <= uncounted {
		return nil
	}
	r := begin(p.sv.w, p.caller, workspace.FromService)
	if err := r.WithPathsLocked(func() error {
		return r.atTarget(p, func(_ *putting, t target) (err error) {
			r.Withdraw() // a warning is given when the change is made
			b.meantFor = t.identity()
			b.spool, err = r.create(t)
			return err
		})
	}); err != nil {
		return err
	}
	hasher := xxh3.New()
	if b.size, err = io.Copy(io.MultiWriter(hasher, p.writerTo(b.spool)), io.MultiReader(bytes.NewReader(b.head), p.Content)); err != nil {
		return api.Cause(err)
	}
	if b.head = nil; b.size <= filestate.HashLimit {
		b.spool.Sum = filestate.Sum(hasher.Sum128())
	}
	return nil
}

// wanted returns how much new content the write will hold in memory.
func (b *body) wanted(p *putting, oldSize int64) int64 {
	switch {
	case p.Edit != nil:
		return oldSize
	case b.size <= p.ShowLimit:
		return b.size
	}
	return min(b.size, protect.MaxContent+1)
}

// fill gives the new file its content.
func (p *putting) fill() (err error) {
	b := &p.body
	switch {
	case p.Edit != nil:
		if b.head, p.Replacements, err = p.Edit.apply(string(p.Change.Path), p.Before, p.Limit); err != nil {
			return err
		}
		b.size = int64(len(b.head))
	case b.spool != nil && b.head == nil:
		if b.head, err = filestate.Read(b.spool.FD(), b.wanted(p, 0)); err != nil {
			return err
		}
	}
	if int64(len(b.head)) == b.size {
		p.After = b.head
	}
	switch {
	case p.file == b.spool:
		return nil
	case b.spool != nil:
		p.file.Sum = b.spool.Sum
		return filestate.Copy(p.file.FD(), b.spool.FD(), b.size)
	case b.size <= filestate.HashLimit:
		p.file.Sum = filestate.SumOf(b.head)
	}
	_, err = p.writerTo(p.file).Write(b.head)
	return api.Cause(err)
}

// create makes the new file, with no name.
func (r request) create(t target) (f *replace.File, err error) {
	dir, mode := t.Here().AsDir(), uint32(0o600)
	if t.File != nil {
		dir = t.entry.Dir
	} else {
		mode = dir.Mask(0o666, r.Umask())
	}
	if f, err = r.w.Stage().Create(replace.At{Dir: dir.FD, DirPath: dir.Path}, mode); err == nil {
		f.Retained = true
	}
	return f, err
}

// resemble gives a file the mode of another, without its set-ID bits, as a write
// clears them. It passes on the owner, ACL and user attributes if it may.
func resemble(fd int, old versions.Locked) error {
	containment.CopyAttributes(fd, old.FD)
	if err := unix.Fchmod(fd, old.Stat.Mode&0o777); err != nil {
		return err
	}
	if unix.Fchown(fd, int(old.Stat.Uid), int(old.Stat.Gid)) != nil {
		_ = unix.Fchown(fd, -1, int(old.Stat.Gid))
	}
	return nil
}

// roomMaker is a file for which the history gives way when the disk is full.
type roomMaker struct {
	file    *replace.File
	history *recorder.Recorder
}

func (p *putting) writerTo(f *replace.File) io.Writer { return roomMaker{f, p.sv.w.Recorder()} }

func (m roomMaker) Write(data []byte) (written int, err error) {
	for {
		n, err := m.file.Write(data[written:])
		if written += n; !errors.Is(err, unix.ENOSPC) || !m.history.MakeRoom() {
			return written, err
		}
	}
}
