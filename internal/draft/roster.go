package draft

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/subtree"
)

// Roster is a directory with an entry for each draft of a workspace that has been neither
// applied nor discarded. That is the draft's storage, or for one in memory a file, so that
// its loss is reported. The file is empty, or a patch that was rescued.
type Roster string

// trashPrefix starts the name of a storage that is being removed. No draft's name does.
const trashPrefix = ".trash-"

// Path returns the path of a draft's entry.
func (r Roster) Path(name Name) string { return string(r) + "/" + string(name) }

// enter adds a draft, which the caller has found missing.
func (r Roster) enter(name Name, inMemory bool) error {
	err := errors.New("there is no home directory")
	if r != "" {
		r.Strike(name) // what a start that was cut short has left
		err = os.MkdirAll(string(r), 0o700)
	}
	if err == nil && inMemory {
		err = os.WriteFile(r.Path(name), nil, 0o600)
	} else if err == nil {
		err = os.Mkdir(r.Path(name), 0o700)
	}
	if err != nil {
		return fmt.Errorf("the draft cannot be noted in the state directory (%w). Set XDG_STATE_HOME to a directory that you can write", err)
	}
	return nil
}

// lockPatience is how long a daemon that is exiting may keep a storage.
const lockPatience = 5 * time.Second

// lockStorage keeps other processes from a storage, until the file is closed.
func lockStorage(storage string, name Name) (*os.File, error) {
	dir, err := os.Open(storage)
	if err != nil {
		return nil, err
	}
	for start := time.Now(); unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) == unix.EWOULDBLOCK; time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > lockPatience {
			dir.Close()
			return nil, fmt.Errorf("the draft %s is in use by another daemon. End its runs, then retry", name)
		}
	}
	return dir, nil
}

// Strike takes a draft out. Sweep frees its room.
func (r Roster) Strike(name Name) {
	if r != "" && unix.Unlink(r.Path(name)) == unix.EISDIR {
		_ = os.Rename(r.Path(name), r.Path(Name(trashPrefix+rand.Text()))) // or else it is still listed
	}
}

// Discard is Strike for a draft that this process does not have open.
func (r Roster) Discard(name Name) error {
	if stored, lost, missing := r.Stored(name); stored {
		lock, err := lockStorage(r.Path(name), name)
		if err != nil {
			return err
		}
		defer lock.Close()
	} else if !lost {
		return missing
	}
	r.Strike(name)
	return nil
}

// Sweep removes the storages that have been struck.
func (r Roster) Sweep() {
	entries, _ := os.ReadDir(string(r)) // mostly there is no such directory
	for _, entry := range entries {
		if trash, _ := filepath.Match(trashPrefix+"*", entry.Name()); trash {
			_ = subtree.Remove(r.Path(Name(entry.Name()))) // or else the next one does
		}
	}
}

// List describes each draft as it is while no daemon has it open.
func (r Roster) List() (list []api.Draft) {
	entries, _ := os.ReadDir(string(r)) // mostly there is no such directory
	for _, entry := range entries {
		if name, err := ParseName(entry.Name()); err == nil {
			if one, found := r.Describe(name); found {
				list = append(list, one)
			}
		}
	}
	return list
}

// Describe is List for one draft.
func (r Roster) Describe(name Name) (one api.Draft, found bool) {
	info, err := os.Lstat(r.Path(name))
	if err != nil || r == "" {
		return one, false
	}
	one = api.Draft{Name: string(name), Started: info.ModTime()}
	if !info.IsDir() {
		if one.InMemory, one.Lost = true, true; info.Size() > 0 {
			one.Patch = api.Path(r.Path(name))
		}
		return one, true
	}
	stored, err := readRecord(r.Path(name))
	if err == nil { // or else its use says why not
		one.Started, one.Bytes = stored.Started, stored.Bytes
	}
	return one, !errors.Is(err, fs.ErrNotExist)
}

// Stored reports whether a draft is on the disk. Otherwise it says what has become of it.
func (r Roster) Stored(name Name) (stored, lost bool, _ error) {
	one, found := r.Describe(name)
	text := fmt.Sprintf("there is no draft %s. See: guardfs draft list", name)
	if found && !one.Lost {
		return true, false, nil
	} else if found {
		if text = "It is gone"; one.Patch != "" {
			text = "Its changes are in the patch " + one.Patch.String() + ", for git apply. Discarding deletes that"
		}
		text = fmt.Sprintf("the draft %s was lost when its daemon ended. %s. To free the name: guardfs draft discard %[1]s", name, text)
	}
	return false, found, &api.Error{Code: gate.NotFound, Message: text}
}
