package resume

import (
	"errors"
	"io/fs"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"guardfs/gate"
	"guardfs/internal/rules/policy"
)

// Every later release must read this.
const format1 = `{"format":1,"session":"a","observed":[{"path":"d/\udcff","hash":"00000000000000010000000000000002","at":3}]}`

func TestFormat1(t *testing.T) {
	store, err := Open(t.TempDir(), "/workspace")
	if err != nil {
		t.Fatal(err)
	}
	want := []gate.Saved{{Path: "d/\xff", Hash: gate.Hash{Hi: 1, Lo: 2}, At: 3}}
	if err := store.Save("a", Session{Observed: want}); err != nil {
		t.Fatal(err)
	}
	if text, err := store.root.ReadFile("9125a68e746587a2e05305cdddc21d2f.json"); string(text) != format1 {
		t.Errorf("wrote %s, %v", text, err)
	}
	if got, err := store.Load("a"); !slices.Equal(got.Observed, want) {
		t.Errorf("loaded %v, %v", got, err)
	}
	if got, err := store.Load("b"); got.Observed != nil || err != nil {
		t.Errorf("another session has %v, %v", got, err)
	}
}

func TestOnlyItsOwnDaemonResumesAnEviction(t *testing.T) {
	state := t.TempDir()
	store, err := Open(state, "/workspace")
	next, nextErr := Open(state, "/workspace")
	observed, marks := []gate.Saved{{Path: "f", At: 1}}, []gate.Mark{{Path: "\xff", Seen: 2, Refused: 3}}
	p, loadErr := policy.Load(policy.Sources{Workspace: t.TempDir()})
	p.Containment.Writable = []string{"/caf\xe9"}
	want := Session{4, observed, &Evicted{Marks: marks, Policy: &p, Scopes: map[string]Scope{"s": {observed, marks}}}}
	if err := errors.Join(err, nextErr, loadErr); err != nil {
		t.Fatal(err)
	}
	if err := store.Save("a", want); err != nil {
		t.Fatal(err)
	}
	if got, err := store.Load("a"); !reflect.DeepEqual(got, want) {
		t.Errorf("loaded %+v, %v", got.Evicted, err)
	}
	if got, err := next.Load("a"); !reflect.DeepEqual(got, Session{Began: 4, Observed: observed}) {
		t.Errorf("the next daemon loaded %+v, %v", got, err)
	}
}

func TestSavingDropsTheOldestOfTooMany(t *testing.T) {
	store, err := Open(t.TempDir(), "/workspace")
	if err != nil {
		t.Fatal(err)
	}
	const saves = maxFiles + 2*pruneEvery
	for i := range saves {
		if err := store.Save(strconv.Itoa(i), Session{Observed: []gate.Saved{{Path: "f"}}}); err != nil {
			t.Fatal(err)
		}
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if entries, _ := fs.ReadDir(store.root.FS(), "."); len(entries) == maxFiles {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("%d files, want %d", len(entries), maxFiles)
		}
	}
	first, _ := store.Load("0")
	last, _ := store.Load(strconv.Itoa(saves - 1))
	if first.Observed != nil || last.Observed == nil {
		t.Errorf("the first has %v, and the last %v", first.Observed, last.Observed)
	}
}
