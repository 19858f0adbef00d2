package draft

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"guardfs/internal/api"
	"guardfs/internal/draft/snapshot"
	"guardfs/internal/git/plumbing"
)

const (
	// format is that of a draft's storage.
	format = 1
	// recordName is written last, so a storage without it holds no draft.
	recordName = "draft.json"
)

// record is what a draft stores beside its layers.
type record struct {
	Format  int       `json:"format"`
	Started time.Time `json:"started"`
	// Based is when the base was last brought up to date.
	Based time.Time `json:"based"`
	// Unsynced names the machine's boot, until the base is on the disk.
	Unsynced string `json:"unsynced,omitempty"`
	// Scratch is gate.scratch as the draft began.
	Scratch []string `json:"scratch"`
	Repos   []Repo   `json:"repos,omitempty"`
	// Unresolved are the paths at which an update has left a conflict.
	Unresolved []api.Path `json:"unresolved,omitempty"`
	// Landed are the history's sessions for the applies after which the draft stayed.
	Landed []string `json:"landed,omitempty"`
	// Bytes is what the changes took when they were last measured.
	Bytes int64 `json:"bytes"`
}

// Repo is a repository that the draft began with.
type Repo struct {
	snapshot.Repo
	// Start, if set, is what the next merge starts from, in place of the copy in the base.
	Start *GitState `json:"start,omitempty"`
}

// GitState is what a merge needs to know of a repository.
type GitState struct {
	// Branch is the ref that HEAD names, if any.
	Branch  api.Path                 `json:"branch,omitempty"`
	Head    plumbing.ID              `json:"head,omitempty"`
	Refs    map[api.Path]plumbing.ID `json:"refs,omitempty"`
	Stashes []plumbing.ID            `json:"stashes,omitempty"`
	// Staged is where the index differs from Head.
	Staged []plumbing.Entry `json:"staged,omitempty"`
}

func readRecord(storage string) (r record, err error) {
	text, err := os.ReadFile(storage + "/" + recordName)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return r, err
	case err != nil:
	case json.Unmarshal(text, &r) != nil || r.Format < 1:
		err = errors.New("its " + recordName + " is damaged. Its changes are in " + upperDir + " there")
	case r.Format > format:
		err = fmt.Errorf("it has format %d. Upgrade guardfs", r.Format)
	default:
		return r, nil
	}
	return r, fmt.Errorf("cannot read the draft in %s: %w", api.Path(storage), api.Cause(err))
}

// amend changes the record, and stores it in one step.
func (d *Draft) amend(change func(*record)) error {
	d.saving.Lock()
	defer d.saving.Unlock()
	next := *d.record.Load()
	change(&next)
	text, err := json.Marshal(next)
	if err != nil {
		return err
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	if next.Unsynced == "" {
		flags |= os.O_SYNC
	}
	f, err := d.files.OpenFile(recordName+".new", flags, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(text)
	if err = errors.Join(err, f.Close()); err == nil {
		err = d.files.Rename(recordName+".new", recordName)
	}
	if err == nil {
		d.record.Store(&next)
	}
	return err
}

// Repos returns the repositories that the draft began with, each before those inside it.
func (d *Draft) Repos() []Repo { return d.record.Load().Repos }

// Based returns when the draft began, or was last updated.
func (d *Draft) Based() time.Time { return d.record.Load().Based }

// Unresolved returns the paths at which an update has left a conflict.
func (d *Draft) Unresolved() []api.Path { return d.record.Load().Unresolved }

// SetUnresolved replaces them.
func (d *Draft) SetUnresolved(files []api.Path) error {
	return d.amend(func(r *record) { r.Unresolved = files })
}

// Landed returns the sessions of the applies whose changes are part of the base.
func (d *Draft) Landed() []string { return d.record.Load().Landed }

// AddLanded adds one, unless it is "".
func (d *Draft) AddLanded(session string) error {
	if session == "" {
		return nil
	}
	return d.amend(func(r *record) { r.Landed = append(slices.Clip(r.Landed), session) })
}

// SetStarts notes what the next merge of some repositories starts from, by their tops.
func (d *Draft) SetStarts(starts map[api.Path]GitState) error {
	return d.amend(func(r *record) {
		r.Repos = slices.Clone(r.Repos)
		for i, repo := range r.Repos {
			if start, ok := starts[repo.Top]; ok {
				r.Repos[i].Start = &start
			}
		}
	})
}
