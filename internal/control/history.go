package control

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"path/filepath"
	"time"

	"guardfs/gate"
	"guardfs/internal/history"
	"guardfs/internal/report"
)

// historyLine is one line of an answer from the history. The last has End.
type historyLine struct {
	history.Message
	End   bool          `json:"end,omitempty"`
	Error *report.Error `json:"error,omitempty"`
}

// flushEvery bounds how long a step of a long undo waits in the buffer.
const flushEvery = 50 * time.Millisecond

func historyHandler(command history.Command) handler {
	return func(s *Server, c *call) error {
		q, err := decode[history.Request](c)
		if err != nil {
			return err
		}
		if path := string(q.Path); path != "" && (!filepath.IsLocal(path) || filepath.Clean(path) != path) || path == "" && command == history.RestoreCommand {
			return failure(BadRequest, "%q is not a path in the workspace. Give a clean, relative one.", path)
		}
		if !q.Follow {
			release, ok := s.host.Hold()
			if !ok {
				return errLeaving()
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
		err = s.ws.History(ctx, c.caller, command, q, func(m history.Message) error {
			if err := encoder.Encode(historyLine{Message: m}); err != nil || !q.Follow && time.Since(flushed) < flushEvery {
				return err
			}
			flushed = time.Now()
			return stream.Flush()
		})
		last := historyLine{End: true}
		if coded, ok := errors.AsType[*report.Error](err); ok {
			last.Error = coded
		} else if err != nil {
			last.Error = failure(gate.IOError, "%v.", err)
		}
		if ctx.Err() == nil {
			_ = encoder.Encode(last) // a client that has gone needs no answer
		}
		return nil
	}
}

// History has the daemon carry out a command, and passes on each message.
func (c Client) History(command history.Command, q history.Request, answer history.Answer) error {
	x, err := post(c, "/v1/"+string(command), q)
	if err != nil {
		return err
	}
	defer x.conn.Close()
	_ = x.conn.SetDeadline(time.Time{})
	for {
		var line historyLine
		switch err := x.body.Decode(&line); {
		case err != nil:
			return x.conn.lost(err)
		case line.Error != nil:
			return line.Error
		case line.End:
			return nil
		}
		if err := answer(line.Message); err != nil {
			return err
		}
	}
}
