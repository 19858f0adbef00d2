package server

import (
	"encoding/json"
	"net/http"
	"time"
)

// events streams one JSON object a line, until the client leaves or stalls.
func (s *Server) events(c *call) error {
	c.done()
	events, cancel := s.ws.Subscribe()
	defer cancel()
	c.w.Header().Set("Content-Type", "application/x-ndjson")
	stream, encoder := http.NewResponseController(c.w), json.NewEncoder(c.w)
	_ = stream.SetWriteDeadline(time.Now().Add(patience))
	// A burst of events goes out in one write.
	for c.r.Method != http.MethodHead && (len(events) > 0 || stream.Flush() == nil) {
		select {
		case event, open := <-events:
			_ = stream.SetWriteDeadline(time.Now().Add(patience))
			if sent := open && encoder.Encode(event) == nil; sent {
				continue
			}
		case <-c.r.Context().Done():
		case <-s.closing:
			_ = stream.SetWriteDeadline(time.Now().Add(patience))
		}
		break
	}
	return nil
}
