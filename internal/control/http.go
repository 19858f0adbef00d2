package control

import (
	"time"

	"guardfs/gate"
	"guardfs/internal/api"
)

// The endpoints that need more than a route.
const (
	RunsPath    = "/v1/runs"
	NumbersPath = "/v1/numbers"
	StopPath    = "/v1/stop"
	StatusPath  = "/v1/status"
	DraftsPath  = "/v1/drafts"
)

// MaxContent is the largest file that is written, edited or read as text.
const MaxContent = 64 << 20

// IdleLife is how long the daemon keeps a connection that is not in use.
const IdleLife = time.Minute

// ETag returns a version as a header carries it.
func ETag(version gate.Token) string { return `"` + string(version) + `"` }

// ErrBodyOver refuses a body that is too large.
func ErrBodyOver(limit int64) error {
	return api.Errorf(gate.TooLarge, "the body is over %d bytes. Split the request, or write a large file through the mount.", limit)
}
