package settings

import (
	"errors"
	"os"
	"testing"

	"guardfs/containment"
)

func TestSaveSparesWhatWasSavedMeanwhile(t *testing.T) {
	dir := t.TempDir()
	root, err := containment.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	for _, theirs := range []string{"first", "second"} { // at first there is no file
		old, err := Read(root, "state", MaxStateSize)
		if err = errors.Join(err, os.WriteFile(dir+"/state", []byte(theirs), 0o600)); err != nil {
			t.Fatal(err)
		}
		err = Save(root, "state", old, old.with([]byte("ours")))
		if now, _ := os.ReadFile(dir + "/state"); !errors.Is(err, ErrChanged) || string(now) != theirs {
			t.Errorf("over %q, Save gave %v and left %q", theirs, err, now)
		}
	}
}
