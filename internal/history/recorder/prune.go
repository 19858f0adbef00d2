package recorder

import (
	"guardfs/internal/api"
	"guardfs/internal/session"
)

// Prune frees space on request. If no session has changed anything yet, the
// limits are those of the rights.
func (rec *Recorder) Prune(rights *session.Rights, q api.PruneRequest) (api.Pruned, error) {
	if rec.store == nil {
		return api.Pruned{}, rec.broken
	}
	if rec.limits.Load() == nil {
		rec.Limit(rights)
	}
	rec.Flush() // or else copies of what sessions wrote would come afterwards
	return rec.store.Prune(q)
}
