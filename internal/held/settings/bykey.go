package settings

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"

	"guardfs/internal/api"
	"guardfs/internal/held"
	"guardfs/internal/held/keys"
)

// values are a state file's settings. A nil one is removed.
type values = map[keys.Pointer][]byte

// Separate returns content with the real file's value for each key that has one of
// the names, and the values that differ.
func Separate(actual, content []byte, names []string) (rest []byte, changed map[keys.Pointer][]byte, err error) {
	if keys.Parse(content) == nil {
		return nil, nil, keys.ErrNotObject
	}
	before, after := keys.Find(actual, names), keys.Find(content, names)
	changed, restored := values{}, values{}
	for _, side := range []values{before, after} {
		for key := range side {
			if !bytes.Equal(before[key], after[key]) {
				changed[key], restored[key] = after[key], before[key]
			}
		}
	}
	if len(changed) == 0 {
		return content, changed, nil
	}
	return keys.Set(content, restored), changed, nil
}

// ReconcileKeys is Reconcile for a state file, of which only the keys with these
// names are held. The rest of a change is saved in the real file.
func (l Layer) ReconcileKeys(name string, names []string, last, now File) (Outcome, error) {
	actual, err := Read(l.actual, name, MaxStateSize)
	if err != nil {
		return Outcome{}, err
	}
	old, stored, err := l.heldValues(name, actual)
	if err != nil {
		return Outcome{}, err
	}
	shown, damaged := actual, actual.Exists() && keys.Parse(actual.Content) == nil
	if damaged && len(old) > 0 && now.Exists() {
		shown = now
	} else if len(old) > 0 && !damaged {
		shown = actual.with(keys.Set(actual.Content, old))
	}
	if now.Equal(last) {
		if !shown.Exists() {
			shown = now
		}
		return Outcome{Next: shown}, l.holdValues(name, actual, stored, old, old)
	}
	next := now
	if shown.Exists() && !damaged {
		next, _ = join(last, now, shown) // its state clashes all the time, and the later one wins
	}
	rest, changed, err := Separate(actual.Content, next.Content, names)
	if err != nil {
		return Outcome{}, err
	}
	if err := l.holdValues(name, actual, stored, old, changed); err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Next: next}
	before := keys.Find(last.Content, names)
	for key, value := range old {
		if !bytes.Equal(value, before[key]) {
			_, clean := join(last.with(before[key]), last.with(keys.Get(now.Content, key)), last.with(value))
			outcome.Clashed = outcome.Clashed || !clean
		}
	}
	if len(changed) > 0 && keys.Equal(rest, actual.Content) {
		return outcome, nil
	}
	return outcome, Save(l.actual, name, actual, next.with(rest))
}

func sum(value []byte) string { return File{}.with(value).summary().Sum }

// heldKey is how a key's change is stored.
type heldKey struct {
	Base  string          `json:"base"` // the sum of the real value when the change began
	Value json.RawMessage `json:"value"`
}

// heldValues returns the held values of a state file that differ from the real ones, and all that is stored.
func (l Layer) heldValues(name string, actual File) (found values, stored map[keys.Pointer]heldKey, _ error) {
	if !l.held.Has(name) {
		return nil, nil, nil
	}
	f, err := l.read(name)
	if err == nil && f.Exists() {
		err = json.Unmarshal(f.Content, &stored)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the held keys of %s: %w", api.Path("/"+name), err)
	}
	found = values{}
	for key, one := range stored {
		if value := keys.Get(one.Value, ""); sum(value) != one.Base && !bytes.Equal(value, keys.Get(actual.Content, key)) {
			found[key] = value
		}
	}
	return found, stored, nil
}

// holdValues holds next in the place of old.
func (l Layer) holdValues(name string, actual File, stored map[keys.Pointer]heldKey, old, next values) error {
	unchanged := maps.EqualFunc(old, next, bytes.Equal)
	if len(next) == 0 {
		return l.drop(name)
	} else if unchanged && len(stored) == len(old) {
		return nil
	}
	content := map[keys.Pointer]heldKey{}
	for key, value := range next {
		base := stored[key].Base
		if _, known := old[key]; !known {
			base = sum(keys.Get(actual.Content, key))
		}
		content[key] = heldKey{base, value}
	}
	text, err := json.Marshal(content)
	if err == nil {
		err = l.save(name, File{}.with(text))
	}
	if err != nil || unchanged {
		return err
	}
	record := held.NewRecord(name, held.Content{}, l.Session)
	record.ByKey = true
	return l.held.Update(record)
}
