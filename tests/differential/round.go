package differential

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// round is a pair of new directories, and the operations made on them so far.
type round struct {
	*driver
	name        string
	patience    time.Duration
	mount, bare *side
	done        []op
	// answers has the bare side's result for each of done.
	answers []string
}

func (d *driver) newRound(patience time.Duration) (*round, error) {
	d.rounds++
	r := &round{driver: d, patience: patience, name: fmt.Sprint("round", d.rounds)}
	mount, bare := filepath.Join(d.Mount, r.name), filepath.Join(d.Bare, r.name)
	err := errors.Join(os.Mkdir(mount, 0o755), os.Mkdir(bare, 0o755))
	if err == nil {
		r.mount, r.bare, err = openSides(mount, bare)
	}
	return r, err
}

func (r *round) close() {
	r.mount.close()
	r.bare.close()
}

func (r *round) step(o op) error {
	r.done, r.answers = append(r.done, o), append(r.answers, "")
	if o.Outside {
		return r.changeOutside(o)
	}
	want := r.bare.apply(o)
	r.answers[len(r.answers)-1] = want
	got := r.mount.apply(o)
	if want == outcome(unix.EACCES) && slices.Contains([]kind{"rename", "link", "flink", "unlink", "rmdir"}, o.Kind) &&
		slices.ContainsFunc(foundFirst, func(errno error) bool { return got == outcome(errno) }) {
		return nil
	}
	return differ("the result differs", []string{got}, []string{want})
}

// foundFirst are errors that the kernel finds before it asks the mount.
var foundFirst = []error{unix.EISDIR, unix.ENOTDIR, unix.ENOENT, unix.EPERM}

// unseen lists the descriptors that the mount was never told of, and whose
// files still have a name.
func (r *round) unseen() (found []int) {
	for slot, fd := range r.bare.fds {
		var st unix.Stat_t
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if err == nil && unix.Fstat(fd, &st) == nil && st.Nlink > 0 && (flags&unix.O_PATH != 0 || st.Mode&unix.S_IFMT == directory) {
			found = append(found, slot)
		}
	}
	return found
}

// sync puts what was written to mappings in the files, for the outsider.
func (r *round) sync() error { return errors.Join(r.mount.msync(), r.bare.msync()) }

func (r *round) changeOutside(o op) error {
	var files []string
	for _, path := range []string{o.Path, o.To} {
		if o.Reopen && fileType(r.bare.root, path) == regular {
			files = append(files, path)
		}
	}
	unseen := r.unseen()
	if err := errors.Join(r.sync(), r.ask(errand{Round: r.name, Change: &o})); err != nil {
		return err
	}
	named := r.unseen()
	for _, slot := range unseen {
		if !slices.Contains(named, slot) {
			r.mount.keep(slot, -1, nil)
			r.bare.keep(slot, -1, nil)
		}
	}
	for _, path := range files {
		if fileType(r.bare.root, path) != regular {
			continue
		}
		got, want := r.mount.cat(r.mount.root, path), r.bare.cat(r.bare.root, path)
		if err := differ("a fresh open of "+path+" differs", []string{got}, []string{want}); err != nil {
			return err
		}
	}
	want := r.bare.snapshot(false)
	for deadline := time.Now().Add(r.patience); ; time.Sleep(3 * time.Millisecond) {
		late := time.Now().After(deadline)
		if err := differ("the mount did not follow", r.mount.snapshot(false), want); err == nil || late {
			return err
		}
	}
}

// compare checks the whole tree, on the mount and behind it.
func (r *round) compare() error {
	if err := r.sync(); err != nil {
		return err
	}
	if err := differ("the trees differ", r.mount.snapshot(true), r.bare.snapshot(true)); err != nil {
		return err
	}
	return r.ask(errand{Round: r.name})
}
