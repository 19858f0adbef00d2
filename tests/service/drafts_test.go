package service

import (
	"net/http"
	"testing"

	"guardfs/gate"
	"guardfs/tests/harness"
)

func TestADraftThroughTheSocketAlone(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		inside, outside := newAgent(w), outsider(w)
		inside.ask(http.MethodPut, "drafts/a", "").refused(gate.SandboxDenied)
		outside.ask(http.MethodPut, "drafts/a", `{"in_memory": true}`).ok()
		outside.get("drafts").ok()
		outside.get("status").ok()
		w.Sh(`socket=$(guardfs draft list --json | jq -r '.[0].socket')
			curl -sf --unix-socket "$socket" -X PUT -d drafted 'http://guardfs/v1/files/f?session=host' | jq -r .operation
			curl -s --unix-socket "$socket" -X POST http://guardfs/v1/stop | jq -r .code`).Prints("create\nFS_BAD_REQUEST\n")
		w.Lacks("f")
		outside.ask(http.MethodPost, "stop", "").ok()
		w.Sh(`curl -sf --unix-socket "$(guardfs status --json | jq -r .socket)" -X POST http://guardfs/v1/drafts/a | jq -r '.step.path // .end // empty'`).Prints("f\ntrue\n")
		w.Holds("f", "drafted")
		outside.ask(http.MethodDelete, "drafts/a", "").refused(gate.NotFound)
	})
}
