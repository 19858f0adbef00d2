package resume

import (
	"slices"
	"testing"

	"guardfs/gate"
)

// Every later release must read this.
const format1 = `{"format":1,"session":"a","observed":[{"path":"d/\udcff","hash":"00000000000000010000000000000002","at":3}]}`

func TestFormat1(t *testing.T) {
	store, err := Open(t.TempDir(), "/workspace")
	if err != nil {
		t.Fatal(err)
	}
	want := []gate.Saved{{Path: "d/\xff", Hash: gate.Hash{Hi: 1, Lo: 2}, At: 3}}
	if err := store.Save("a", want); err != nil {
		t.Fatal(err)
	}
	if text, err := store.root.ReadFile("9125a68e746587a2e05305cdddc21d2f.json"); string(text) != format1 {
		t.Errorf("wrote %s, %v", text, err)
	}
	if got, err := store.Load("a"); !slices.Equal(got, want) {
		t.Errorf("loaded %v, %v", got, err)
	}
	if got, err := store.Load("b"); got != nil || err != nil {
		t.Errorf("another session has %v, %v", got, err)
	}
}
