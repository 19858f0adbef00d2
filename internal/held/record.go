package held

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"time"

	"guardfs/internal/api"
)

// format is the version of a Record, and of the layout around it.
const format = 1

// Record says that a path is held.
type Record struct {
	Format int      `json:"format"`
	Path   api.Path `json:"path"`
	// Base is what the real path held when the change began.
	Base Content `json:"base"`
	// Session made the last change, at Time.
	Session string    `json:"session"`
	Time    time.Time `json:"time"`
	// Chmod is set if the mode was changed on purpose, so that each of its bits counts.
	Chmod bool `json:"chmod,omitempty"`
}

func (l *Layer) recordFile(file string) string {
	return path.Join(l.dir, "records", fmt.Sprintf("%x", sha256.Sum256([]byte(file)))[:32])
}

func (l *Layer) readRecords() error {
	names, err := l.store.names(path.Join(l.dir, "records"))
	for i := 0; i < len(names) && err == nil; i++ {
		name := path.Join(l.dir, "records", names[i])
		var r Record
		switch text, failed := l.store.state.ReadFile(name); {
		case path.Ext(name) != "" || errors.Is(failed, os.ErrNotExist):
		case failed != nil:
			err = l.store.unreadable(name, failed)
		case len(text) == 0: // the power failed before anything was changed
		case json.Unmarshal(text, &r) != nil || r.Format == format && !filepath.IsLocal(string(r.Path)):
			err = l.store.unreadable(name, errors.New("it is damaged. Remove it"))
		case r.Format != format:
			err = l.store.unreadable(name, fmt.Errorf("it has format %d. Upgrade guardfs", r.Format))
		default:
			l.enter(r)
		}
	}
	return err
}

// write stores a record in one step.
func (l *Layer) write(r Record, flags int) error {
	name := l.recordFile(string(r.Path))
	text, err := json.Marshal(r)
	if err == nil {
		err = l.store.state.MkdirAll(path.Dir(name), 0o700)
	}
	if err != nil {
		return err
	}
	f, err := l.store.state.OpenFile(name+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC|flags, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(text)
	if err = errors.Join(err, f.Close()); err == nil {
		err = l.store.state.Rename(name+".new", name)
	}
	if err == nil {
		l.enter(r)
	}
	return err
}

// Update replaces the record of a held path, and has it on the disk.
func (l *Layer) Update(r Record) error { return l.write(r, os.O_SYNC) }
