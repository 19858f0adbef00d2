package history

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/history/journal"
	"guardfs/internal/rules/policy"
	"guardfs/internal/workspace"
)

func TestAnUndoKilledBeforeAFileGotItsNameCarriesOn(t *testing.T) {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	must(0, os.WriteFile(dir+"/f", []byte("old\n"), 0o644))
	rules := policy.Default()
	must(0, rules.Validate())
	w := must(workspace.OpenUnmounted(dir, rules))
	defer w.Close()
	w.UseState(t.TempDir())
	self := w.Identify(0)
	defer self.Done()
	found := must(filestate.Look(w.Root(), "f"))
	must(0, w.Apply(context.Background(), self, workspace.Batch{As: "a", Changes: []replace.Change{{Path: "f", Found: found}}}))

	// These are the last records of an undo that is killed just before its link.
	store, announced := must(w.Recorder().Store()), found
	announced.Ino++
	must(0, store.Append(&journal.Record{Op: journal.Undo, Session: "undo@aaaaa", Program: journal.OwnProgram, To: "a"}))
	must(0, store.Append(&journal.Record{Op: journal.Create, Session: "undo@aaaaa", Program: journal.OwnProgram, Path: "f", After: journal.State{State: announced}}))

	must(0, Outside(context.Background(), w, self, api.UndoCommand, api.HistoryRequest{Session: "a"}, func(m api.Message) error {
		if m.Step != nil && m.Step.Reason != "" {
			t.Errorf("f %s", m.Step.Reason)
		}
		return nil
	}))
	if got, err := os.ReadFile(dir + "/f"); string(got) != "old\n" {
		t.Errorf("f holds %q (%v)", got, err)
	}
}
