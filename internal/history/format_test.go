package history

import (
	"context"
	"os"
	"strings"
	"testing"

	"guardfs/internal/api"
	"guardfs/internal/rules/policy"
	"guardfs/internal/statepath"
	"guardfs/internal/workspace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The fixture is never made again: every later release must read it as it is.
func TestFormat1(t *testing.T) {
	state, dir := t.TempDir(), t.TempDir()
	must(0, os.CopyFS(statepath.History(state, dir), os.DirFS("testdata/format1")))
	rules := policy.Default()
	must(0, rules.Validate())
	w := must(workspace.OpenUnmounted(dir, rules))
	defer w.Close()
	w.UseState(state)
	self := w.Identify(0)
	defer self.Done()
	do := func(command api.HistoryCommand, q api.HistoryRequest) (all []api.Message) {
		t.Helper()
		must(0, Outside(context.Background(), w, self, command, q, func(m api.Message) error {
			if all = append(all, m); m.Problem != "" || m.Step != nil && m.Step.Reason != "" {
				t.Errorf("%s: %s %+v", command, m.Problem, m.Step)
			}
			return nil
		}))
		return all
	}

	var log []string
	var patched api.KeptVersion
	for _, m := range do(api.LogCommand, api.HistoryRequest{}) {
		log = append(log, string(m.Entry.Action)+" "+string(m.Entry.Path))
		if m.Entry.Action == "write" {
			patched = m.Entry.Version
		}
	}
	want := "refuse notes, write data, write data, remove data, chmod notes, rename notes, remove moved, " +
		"create made, remove made, remove dir/link, remove dir"
	if got := strings.Join(log, ", "); got != want {
		t.Errorf("the log is %s", got)
	}
	holds := func(name, want string) {
		t.Helper()
		if got := string(must(os.ReadFile(dir + "/" + name))); got != want {
			t.Errorf("%s holds %.40q", name, got)
		}
	}
	data := strings.Repeat("0123456789", 3500)
	do(api.UndoCommand, api.HistoryRequest{Session: "fixture"})
	holds("data", data)
	holds("dir/link", "first notes\n")
	if mode := must(os.Stat(dir + "/notes")).Mode(); mode != 0o640 {
		t.Errorf("notes has the mode %v", mode)
	}
	do(api.RestoreCommand, api.HistoryRequest{Path: "data", Version: patched})
	holds("data", "A"+data[1:])
}
