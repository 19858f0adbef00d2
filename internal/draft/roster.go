package draft

import (
	"fmt"
	"os"

	"guardfs/gate"
	"guardfs/internal/api"
)

// Roster is a directory with a file for each draft of a workspace that has been
// neither applied nor discarded. It outlasts the daemon, so a draft that went
// with one is reported as lost. The file is empty, or a patch that was rescued.
type Roster string

// Path returns the path of a draft's file.
func (r Roster) Path(name Name) string { return string(r) + "/" + string(name) }

// Enter adds a draft, which the caller has found missing.
func (r Roster) Enter(name Name) error {
	err := os.MkdirAll(string(r), 0o700)
	if err == nil {
		err = os.WriteFile(r.Path(name), nil, 0o600)
	}
	if err != nil {
		return fmt.Errorf("the draft cannot be noted in the state directory (%w), so its loss would go unseen. Set XDG_STATE_HOME to a directory that you can write", err)
	}
	return nil
}

// Strike takes a draft out, and reports whether it was there.
func (r Roster) Strike(name Name) bool {
	struck := r != "" && os.Remove(r.Path(name)) == nil
	_ = os.Remove(string(r)) // if it is empty
	return struck
}

// Lost describes each draft as it would be if no daemon held it.
func (r Roster) Lost() (lost []api.Draft) {
	entries, _ := os.ReadDir(string(r)) // mostly there is no such directory
	for _, entry := range entries {
		name, err := ParseName(entry.Name())
		if info, gone := entry.Info(); err == nil && gone == nil {
			one := api.Draft{Name: string(name), Started: info.ModTime(), Lost: true}
			if info.Size() > 0 {
				one.Patch = api.Path(r.Path(name))
			}
			lost = append(lost, one)
		}
	}
	return lost
}

// Missing returns the error for a draft that no daemon holds, and whether it was lost.
func (r Roster) Missing(name Name) (lost bool, _ error) {
	text := fmt.Sprintf("there is no draft %s. See: guardfs draft list", name)
	for _, one := range r.Lost() {
		if one.Name != string(name) {
			continue
		}
		if lost, text = true, "It is gone"; one.Patch != "" {
			text = "Its changes are in the patch " + one.Patch.String() + ", for git apply. Discarding deletes that"
		}
		text = fmt.Sprintf("the draft %s was lost when its daemon ended. %s. To free the name: guardfs draft discard %[1]s", name, text)
	}
	return lost, &api.Error{Code: gate.NotFound, Message: text}
}
