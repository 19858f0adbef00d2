package fileservice

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/tree"
	"guardfs/internal/refusal"
	"guardfs/internal/versions"
	"guardfs/internal/workspace"
)

// A file that changes outside during a read is read again, for this long.
const rereadPatience, rereadPause = 200 * time.Millisecond, 2 * time.Millisecond

// Read is a read through the file service.
type Read struct {
	Path string
	// Text refuses a file that is not text.
	Text bool
	// Limit is the largest file that is wanted.
	Limit int64
	// Peek observes nothing: no content will be sent.
	Peek bool
	// Accept is asked last, and may refuse.
	Accept func(size int64, version gate.Token) error
}

// Content is one version of a file. Close it when finished.
type Content struct {
	Size    int64
	Version gate.Token
	// Bytes holds a file that is small, or text. Otherwise Stream is set.
	Bytes  []byte
	Stream *Stream

	memory *reservation
}

// Close releases the file.
func (c *Content) Close() {
	if c.Bytes = nil; c.memory != nil {
		c.memory.release()
	}
	if st := c.Stream; st != nil {
		unix.Close(st.fd)
		st.w.Files().Release(st.file)
		st.w.Files().Forgotten(st.file.ID)
	}
}

// Read returns a file's content, and observes exactly that version. A read that
// fails observes nothing, except that a file is gone.
func (sv *Service) Read(ctx context.Context, c Caller, q Read) (content Content, err error) {
	sv, q.Path = sv.at(c, q.Path)
	memory := &reservation{ctx: ctx}
	r := begin(sv.w, c, workspace.FromService)
	err = r.atPlace(q.Path, func(at *place) error {
		if at.entry == nil {
			if !q.Peek && !r.Actor().MayCreate(at.path).Allowed() {
				r.Actor().RefusedCreate(at.path)
			}
			return unix.ENOENT
		}
		return r.withEntry(at.entry, func(s versions.Locked) (err error) {
			content, err = r.read(s, q, memory)
			return err
		})
	})
	if content.memory = memory; err != nil {
		memory.release()
	}
	return content, refusal.Coded(q.Path, err)
}

func (r request) read(s versions.Locked, q Read, memory *reservation) (content Content, err error) {
	if err := r.mayRead(s, q.Path); err != nil {
		return content, err
	}
	if s.Partial != nil && r.Gated(s.Paths) {
		if err := r.AwaitWriter(s); err != nil {
			return content, err
		}
	}
	if s.Stat.Size > q.Limit {
		return content, tooLarge(s, q.Limit)
	} else if q.Text || s.Stat.Size <= filestate.HashLimit {
		if err := memory.cover(r, s.Stat.Size); err != nil {
			return content, err
		}
	}
	switch {
	case q.Text:
		content.Bytes, err = r.loadText(s)
	case s.Stat.Size <= filestate.HashLimit:
		content.Bytes, err = r.load(s)
	default:
		content.Stream, err = r.stream(s)
	}
	if err != nil {
		return Content{}, err
	}
	content.Size, content.Version = s.Stat.Size, s.Token.Text()
	if err := q.Accept(content.Size, content.Version); err != nil {
		content.Close()
		return Content{}, err
	}
	if !q.Peek && r.ObserveForAll(s) {
		r.w.Seen().KeepBytes(s, content.Bytes)
		r.Observed(s)
	}
	return content, nil
}

func tooLarge(s versions.Locked, limit int64) error {
	return refusal.At(gate.TooLarge, s.Paths[0], fmt.Sprintf("has %d bytes, over the limit of %d. Stream it, or use it through the mount.", s.Stat.Size, limit))
}

// load reads the whole file, and makes sure that the version is of these bytes.
func (r request) load(s versions.Locked) ([]byte, error) {
	fd, err := containment.Reopen(s.FD, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), s.Paths[0])
	defer file.Close()
	content := make([]byte, s.Stat.Size)
	if _, err = file.ReadAt(content, 0); err != nil && err != io.EOF {
		return nil, errors.Unwrap(err)
	}
	if err == io.EOF || !s.Unchanged() {
		if !r.Pause(rereadPause, rereadPatience) {
			return nil, keepsChanging(s.Paths[0])
		}
		return nil, tree.ErrLater
	}
	if s.Partial == nil {
		s.NoteHash(gate.Hash(xxh3.Hash128(content)))
	}
	return content, nil
}

func (r request) loadText(s versions.Locked) ([]byte, error) {
	content, err := r.load(s)
	if err == nil && !api.IsText(content) {
		return nil, refusal.At(gate.NotText, s.Paths[0], "is not UTF-8 text. Read or write it as bytes.")
	}
	return content, err
}

func keepsChanging(path string) error {
	return refusal.At(gate.Aborted, path, "keeps changing. Wait until its writer has finished, then retry.")
}

// Stream reads a large file. It yields no byte of another version.
type Stream struct {
	w     *workspace.Workspace
	file  *versions.File
	fd    int
	token versions.Token
	stamp filestate.Stamp
}

func (r request) stream(s versions.Locked) (*Stream, error) {
	fd, err := containment.Reopen(s.FD, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	return &Stream{w: r.w, file: r.w.Files().Acquire(s.ID), fd: fd, token: s.Token, stamp: s.Stamp}, nil
}

// errChanged ends a stream whose file was changed in place.
var errChanged = errors.New("the file changed")

// ReadAt fills buf, which ends within the file.
func (st *Stream) ReadAt(buf []byte, offset int64) (int, error) {
	n, err := unix.Pread(st.fd, buf, offset)
	if err != nil {
		return 0, err
	}
	s, err := st.w.Files().Lock(st.file.ID, st.fd, new(unix.Stat_t), nil)
	if err != nil {
		return 0, err
	}
	defer st.w.Files().Unlock(s)
	// Losing its name outside moves a file's ctime, and no byte.
	replaced := s.Stat.Nlink == 0 && s.Partial == nil && s.Stamp.Size == st.stamp.Size && s.Stamp.Mtime == st.stamp.Mtime
	if n < len(buf) || s.Token != st.token && !replaced {
		return 0, errChanged
	}
	return n, nil
}
