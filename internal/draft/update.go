package draft

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/replace"
	"guardfs/internal/disk/subtree"
	"guardfs/internal/disk/tree"
	"guardfs/internal/draft/snapshot"
	"guardfs/internal/gitrepo"
	"guardfs/internal/rules/classify"
	"guardfs/internal/rules/policy"
)

// nextDir holds the copies that are to become the base.
const nextDir = "next"

// Additions lists the sources that the real directory has gained. A repository among them comes without its git directory.
func (d *Draft) Additions(repos *gitrepo.Repos) (files []string) {
	classes := classify.New(d.real, repos, policy.Gate{Scratch: d.record.Load().Scratch}).Survey()
	_ = tree.Walk(d.real, ".", func(file string, entry fuse.DirEntry) bool { // what cannot be listed shows through
		if entry.Name == ".git" || strings.HasPrefix(entry.Name, replace.TempPrefix) {
			return false
		} else if was, _ := look(d.base, file); was.Exists() {
			return true
		} else if !classes.IsSource(file, entry.Mode == unix.S_IFDIR) {
			return false
		}
		files = append(files, file)
		return true
	})
	return files
}

// departures lists the paths of the base at which the real directory has something else now.
func (d *Draft) departures() (files []string) {
	since := d.Based().Add(-clockTick).UnixNano()
	moved := map[string]bool{}                                               // the directories that may have been put in another's place, with old files
	_ = tree.Walk(d.base, ".", func(file string, entry fuse.DirEntry) bool { // it could be read when it was copied
		was, _ := look(d.base, file)
		now, unseen := look(d.real, file)
		if entry.Name == ".git" || !was.Exists() || unseen != nil {
			return false
		}
		doubtful := now.Ctime >= since || moved[path.Dir(file)]
		if was.IsDir() {
			moved[file] = doubtful
		} else if mayEqual(was, now) && !doubtful && was.Mtime == now.Mtime {
			return false
		} else if mayEqual(was, now) {
			_ = errors.Join(hash(&was, d.base, file), hash(&now, d.real, file)) // one that cannot be read is like no other
		}
		if !sameContent(was, now) || was.Mode != now.Mode {
			files = append(files, file)
		}
		return true
	})
	return files
}

// Incoming is what the real directory has changed since the base.
type Incoming struct {
	// Changes take that into the draft.
	Changes []Change

	d     *Draft
	files []string
	next  *containment.Root
	taken time.Time
}

// Incoming copies the real directory's changes, so that the draft and its base get the same. Scratch is left out.
func (d *Draft) Incoming(repos *gitrepo.Repos, isScratch func(file string, isDir bool) bool) (in *Incoming, err error) {
	taken, files := time.Now(), map[string]bool{}
	for _, file := range slices.Concat(d.Additions(repos), d.departures()) {
		files[file] = true
	}
	for _, file := range d.notedPaths() {
		now, _ := look(d.real, file)
		if b := d.baseOf(file); !b.inLayer && !now.IsDir() && !b.IsDir() && !b.built && !classify.InGit(file) && !isScratch(file, false) && (b.blind || now.Stamp != b.Stamp) {
			files[file] = true
		}
	}
	if in, err = d.stage(d.real, slices.Sorted(maps.Keys(files))); err != nil {
		return nil, err
	}
	// What could not be copied has not been removed.
	in.files = slices.DeleteFunc(in.files, func(file string) bool {
		now, _ := look(d.real, file)
		return now.Exists() && !has(in.next, file)
	})
	for _, file := range in.files {
		d.hideAt(file)
	}
	d.Refresh(nil)
	in.taken = taken
	if in.Changes, err = (flow{d, in.next, d.view}).list(in.files); err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

func (d *Draft) stage(from *containment.Root, files []string) (in *Incoming, err error) {
	in = &Incoming{d: d, files: files}
	if err := errors.Join(subtree.Remove(d.StateDir()+"/"+nextDir), d.files.Mkdir(nextDir, 0o700)); err != nil {
		return nil, err
	}
	top, err := d.files.Open(nextDir)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	if in.next, err = snapshot.Below(containment.RootAt(int(top.Fd())), "."); err != nil {
		return nil, err
	}
	if err := (&snapshot.Copier{From: from, To: in.next}).Paths(files); err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

// Close removes the copies that are left.
func (in *Incoming) Close() {
	in.next.Close()
	_ = subtree.Remove(in.d.StateDir() + "/" + nextDir) // or else the next one does
}

// Landed moves the base on, once the draft has the changes or something of its own in their place.
func (in *Incoming) Landed() error {
	if err := in.rebase(); err != nil {
		return err
	}
	return in.d.amend(func(r *record) { r.Based = in.taken })
}

// Unhide takes the whiteouts out of the base that hide no source, by what git ignores there now. It returns their paths.
func (d *Draft) Unhide() (files []string) {
	classes := d.sources.Survey()
	_ = tree.Walk(d.base, ".", func(file string, entry fuse.DirEntry) bool { // it could be read when it was copied
		if entry.Mode == unix.S_IFCHR && !d.Covers(file) {
			if now, _ := look(d.real, file); now.Exists() && !classes.IsSource(file, now.IsDir()) && within(d.base, path.Dir(file), func(dir int) error {
				defer replace.OpenUp(dir)()
				return unix.Unlinkat(dir, entry.Name, 0)
			}) == nil {
				files = append(files, file)
			}
		}
		return entry.Name != ".git"
	})
	d.sourceDirs.Clear()
	d.Refresh(nil)
	return files
}

// Applied moves the base on at paths that have just been applied, for a draft that stays.
func (d *Draft) Applied(files []string) error {
	files = slices.Sorted(slices.Values(files))
	var sources []string
	for _, file := range files {
		own, _ := look(d.upper, file)
		if b := d.baseOf(file); b.inLayer || !b.Exists() && d.isSourceDir(path.Dir(file)) && d.isSource(d.sources, file, own.IsDir()) {
			sources = append(sources, file)
			continue
		}
		d.mu.Lock()
		d.storeLocked(file, d.newBaseLocked(d.upper, file, own, false))
		d.mu.Unlock()
	}
	in, err := d.stage(d.upper, sources)
	if err != nil {
		return err
	}
	defer in.Close()
	return in.rebase()
}

func (in *Incoming) rebase() (err error) {
	d := in.d
	defer d.Refresh(nil)
	defer d.sourceDirs.Clear()
	for i := 0; i < len(in.files) && err == nil; i++ {
		file := in.files[i]
		next, _ := look(in.next, file)
		if b := d.baseOf(file); !b.inLayer && d.isNoted(file) {
			d.mu.Lock()
			d.storeLocked(file, d.newBaseLocked(in.next, file, next, false))
			d.mu.Unlock()
		} else if file != "." {
			err = in.rebaseSource(file, next)
		}
	}
	if err != nil || d.InMemory() || len(in.files) == 0 {
		return err
	}
	return unix.Syncfs(int(d.lock.Fd()))
}

func (d *Draft) isNoted(file string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.bases[file] != nil && !d.isSource(d.sources, file, false)
}

func (in *Incoming) rebaseSource(file string, next side) error {
	d, dir, name := in.d, path.Dir(file), path.Base(file)
	was, _ := look(d.base, file)
	switch above, _ := look(d.base, dir); {
	case !next.Exists() && (!was.Exists() || !d.conceals(file)):
		return nil
	case !next.Exists() && was.IsDir() && hasDir(d.view, file):
		return nil // other files keep it in the draft
	case !above.IsDir():
		like, _ := look(in.next, dir)
		if err := in.rebaseSource(dir, like); err != nil {
			return err
		}
	}
	return within(d.base, dir, func(base int) error {
		defer replace.OpenUp(base)()
		place := containment.ProcPath(base) + "/" + name
		if was.IsDir() && next.IsDir() {
			return unix.Chmod(place, next.Mode&^unix.S_IFMT)
		}
		// The overlay may have taken the draft's directory for one with nothing below it.
		if next.IsDir() && hasDir(d.upper, file) && !d.showsThrough(file) {
			if err := makeOpaque(d.upper, file); err != nil {
				return err
			}
		}
		if was.IsDir() || next.IsDir() || !next.Exists() {
			if err := subtree.Remove(place); err != nil || !next.Exists() {
				return err
			}
		}
		if next.IsDir() {
			err := unix.Mkdirat(base, name, next.Mode&^unix.S_IFMT)
			_ = unix.Fchownat(base, name, int(next.UID), int(next.GID), unix.AT_SYMLINK_NOFOLLOW) // only root may give one away
			return errors.Join(err, unix.Chmod(place, next.Mode&^unix.S_IFMT))
		}
		return within(in.next, dir, func(from int) error {
			defer replace.OpenUp(from)()
			return unix.Renameat(from, name, base, name)
		})
	})
}

// showsThrough reports whether the draft shows anything below a directory that is not its own.
func (d *Draft) showsThrough(dir string) (shows bool) {
	_ = tree.Walk(d.view, dir, func(file string, _ fuse.DirEntry) bool { // what cannot be listed shows nothing
		shows = shows || !d.Covers(file)
		return !shows
	})
	return shows
}

func hasDir(root *containment.Root, dir string) bool {
	now, _ := look(root, dir)
	return now.IsDir()
}

// LinkLarge gives one of the draft's repositories the files that git-lfs has stored in the real one.
func (d *Draft) LinkLarge(repos *gitrepo.Repos, repo snapshot.Repo, store string) error {
	dir := string(repo.GitDir)
	if !hasDir(d.base, dir+"/objects") { // they show through
		return nil
	}
	defer d.Refresh(nil)
	return snapshot.LinkStore(repos, store, d.files, baseDir+"/"+dir+"/lfs/objects")
}
