package control

import (
	"context"
	"net/http"
	"net/url"

	"guardfs/gate"
	"guardfs/internal/report"
)

// StreamText is ReadText for a caller that may stop early.
func (f Files) StreamText(ctx context.Context, path report.Path) (Stream, error) {
	return f.open(ctx, fileRequest{endpoint: "files", path: path, query: url.Values{"text": {"true"}}})
}

// Observe observes a file that the caller knows at this version, and sends no
// content. At any other version it is refused as stale, and observes nothing.
func (f Files) Observe(ctx context.Context, path report.Path, version gate.Token) error {
	stream, err := f.open(ctx, fileRequest{endpoint: "files", path: path,
		header: http.Header{"If-Match": {etag(version)}, "If-None-Match": {etag(version)}}})
	if err != nil {
		return err
	}
	return stream.Close()
}
