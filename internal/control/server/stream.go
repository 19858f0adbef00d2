package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"guardfs/gate"
	"guardfs/internal/api"
)

// flushEvery bounds how long a step of a long undo waits in the buffer.
const flushEvery = 50 * time.Millisecond

// stream answers with a line for each of work's messages. With follow it may go
// on for ever, so it does not keep the daemon alive.
func (s *Server) stream(c *call, follow bool, work func(context.Context, api.Answer) error) error {
	if !follow {
		release, ok := s.host.Hold()
		if !ok {
			return ErrLeaving()
		}
		defer release()
	}
	ctx, cancel := context.WithCancel(c.r.Context())
	defer cancel()
	go func() {
		select {
		case <-s.closing:
			cancel()
		case <-ctx.Done():
		}
	}()
	c.w.Header().Set("Content-Type", "application/x-ndjson")
	stream, encoder := http.NewResponseController(c.w), json.NewEncoder(c.w)
	// A pager may keep its reader waiting for as long as it likes.
	_ = errors.Join(stream.SetReadDeadline(time.Time{}), stream.SetWriteDeadline(time.Time{}), stream.Flush())
	var flushed time.Time
	err := work(ctx, func(m api.Message) error {
		if err := encoder.Encode(api.HistoryLine{Message: m}); err != nil || !follow && time.Since(flushed) < flushEvery {
			return err
		}
		flushed = time.Now()
		return stream.Flush()
	})
	last := api.HistoryLine{End: true}
	if coded, ok := errors.AsType[*api.Error](err); ok {
		last.Error = coded
	} else if err != nil {
		last.Error = api.Errorf(gate.IOError, "%v.", err)
	}
	if ctx.Err() == nil {
		_ = encoder.Encode(last) // a client that has gone needs no answer
	}
	return nil
}
