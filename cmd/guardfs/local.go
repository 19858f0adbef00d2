package main

import (
	"os"

	"guardfs/internal/daemon"
	"guardfs/internal/history"
	"guardfs/internal/history/journal"
	"guardfs/internal/rules/policy"
	"guardfs/internal/statepath"
	"guardfs/internal/workspace"
)

// locally runs work on the workspace in this process, for when no daemon runs.
func (t target) locally(changes bool, work func(*workspace.Workspace, workspace.Caller) error) error {
	// A policy that cannot be read must not stand in the way of an undo.
	rules, unreadable := policy.Load(policy.Sources{Workspace: t.place.Workspace})
	if unreadable != nil {
		rules = policy.Default()
	}
	w, err := workspace.OpenUnmounted(t.place.Workspace, rules)
	if err != nil {
		return err
	}
	defer w.Close()
	w.UseState(statepath.Dir())
	self := w.Identify(0)
	defer self.Done()
	err = work(w, self)
	if store, broken := w.Recorder().Store(); changes && broken == nil && unreadable == nil {
		w.Recorder().Limit(self.Rights)
		store.Compact()
	}
	return err
}

// halfMade reports whether an apply or an undo has begun and not ended.
func (t target) halfMade() bool {
	return journal.HasMarks(statepath.History(statepath.Dir(), t.place.Workspace))
}

// recover finishes or rolls back what a killed process left half made, says so,
// and reports whether there was any. A daemon that runs does that itself.
func (t target) recover() (recovered bool) {
	if !t.halfMade() || os.Getenv(daemon.SocketEnv) != "" ||
		t.address.Repair() != nil || t.client.Listening() {
		return false
	}
	_ = t.locally(false, func(w *workspace.Workspace, self workspace.Caller) error {
		for _, line := range history.Recover(w, self) {
			say("%s", line)
			recovered = true
		}
		return nil
	}) // the command itself meets a workspace that cannot be opened
	return recovered
}
