package workspace

import (
	"bytes"

	"golang.org/x/sys/unix"

	"guardfs/internal/rules/protect"
)

// The protected paths that a session may write, if what they then hold is harmless.

// mayHold judges the content of the file at from, for the path to. The tree is
// held exclusively, so a handle that is open on it is checked again before its
// next write.
func (r *request) mayHold(from, to string, g protect.Guard, old []byte) error {
	return r.w.withFileAt(from, nil, func(s subject) error {
		if s.file == nil || s.st.Nlink != 1 {
			return r.refuse(protected(to, g.Rule+", so it must be a regular file with one name"))
		}
		content, err := readSmall(s.fd)
		if err != nil {
			return err
		}
		return r.mayContain(to, g, old, content)
	})
}

func (r *request) mayContain(path string, g protect.Guard, old, content []byte) error {
	if g.Kind != protect.Sealed {
		if objection := r.Rights.Protection().Objection(g.Kind, path, old, content); objection != "" {
			return r.refuse(protected(path, objection))
		}
		return nil
	}
	const gitsChunk = 16 << 10
	twin, err := r.w.readSmall(g.Twin)
	if err != nil || !bytes.HasPrefix(twin, content) || len(content) != len(twin) && len(content)%gitsChunk != 0 {
		return r.refuse(protected(path, g.Rule))
	}
	return nil
}

// watched is a protected path whose content decides.
type watched struct {
	protect.Guard
	path string
}

// mayEdit judges writing to a file. It returns the names at which each write
// must be judged by its result.
func (r *request) mayEdit(paths []string) (watch []watched, err error) {
	if err := r.mayAlter(paths, unix.S_IFREG); err != nil {
		return nil, err
	}
	for _, path := range paths {
		if g := r.guard(path, unix.S_IFREG); g.Kind != protect.Free {
			watch = append(watch, watched{g, path})
		}
	}
	return watch, nil
}

// mayResultIn judges an edit of a watched file by what it would hold afterwards.
func (r *request) mayResultIn(s subject, watch []watched, e edit) error {
	if e.write == nil && !e.truncates {
		return unix.EOPNOTSUPP // the caller falls back on plain writes
	}
	old, err := readSmall(s.fd)
	if err != nil {
		return err
	}
	content := e.result(old, protect.MaxContent)
	for _, w := range watch {
		// A refused write after it would leave the settings lost.
		if w.Kind == protect.Config && len(content) < len(old) {
			return r.refuse(protected(w.path, w.Rule+", which git config can change but nothing may truncate"))
		}
		if err := r.mayContain(w.path, w.Guard, old, content); err != nil {
			return err
		}
	}
	return nil
}
