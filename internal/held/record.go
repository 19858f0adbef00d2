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
	// Tracked is set if git's index has had the path during the change.
	Tracked bool `json:"tracked,omitempty"`
	// ByKey is set if only some keys of a JSON file are held. Each has a base of its own.
	ByKey bool `json:"by_key,omitempty"`
}

// NewRecord returns the record of a change that a session makes now.
func NewRecord(file string, base Content, session string) Record {
	return Record{Format: format, Path: api.Path(file), Base: base, Session: session, Time: time.Now()}
}

// RecordsDir is the directory, in a layer's own, that changes whenever a record does.
const RecordsDir = "records"

func (l *Layer) recordFile(file string) string {
	return path.Join(l.dir, RecordsDir, fmt.Sprintf("%x", sha256.Sum256([]byte(file)))[:32])
}

func (l *Layer) readRecords() error {
	names, err := l.store.names(path.Join(l.dir, RecordsDir))
	for i := 0; i < len(names) && err == nil; i++ {
		name := path.Join(l.dir, RecordsDir, names[i])
		var r Record
		switch text, failed := l.store.state.ReadFile(name); {
		case path.Ext(name) != "" || errors.Is(failed, os.ErrNotExist):
		case failed != nil:
			err = l.store.unreadable(name, failed)
		case len(text) == 0: // the power failed as it was first written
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

// Update stores a path's record, in one step.
func (l *Layer) Update(r Record) error {
	err := l.store.write(l.recordFile(string(r.Path)), r)
	if err == nil {
		l.enter(r)
	}
	return err
}
