package service

import (
	"net/http"
	"testing"

	"guardfs/internal/api"
	"guardfs/tests/harness"
)

func TestAnUndoThatCannotBeNarrowedAsAskedIsRefused(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Write("f", "old")
		w.Guardfs("run", "--", "sh", "-c", "rm f; echo x > g").OK()
		me := outsider(w)
		for _, body := range []string{`{"path": "f"}`, `{"version": "12345678"}`, `{"follow": true}`, `{"after": "2100-01-01T00:00:00Z"}`} {
			me.ask(http.MethodPost, "undo", body).refused(api.BadRequest)
		}
		me.ask(http.MethodPost, "restore", `{"path": "f", "session": "another"}`).refused(api.BadRequest)
		w.Lacks("f")
		w.Holds("g", "x\n")
	})
}
