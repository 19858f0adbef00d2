package client

import (
	"time"

	"guardfs/internal/api"
)

// History has the daemon carry out a command, and passes on each message.
func (c Client) History(command api.HistoryCommand, q api.HistoryRequest, answer api.Answer) error {
	x, err := post(c, "/v1/"+string(command), q)
	if err != nil {
		return err
	}
	return x.messages(answer)
}

// Held is History for a command about held changes.
func (c Client) Held(command api.HeldCommand, q api.HeldRequest, answer api.Answer) error {
	x, err := post(c, "/v1/held/"+string(command), q)
	if err != nil {
		return err
	}
	return x.messages(answer)
}

// Prune frees space in the history.
func (c Client) Prune(q api.PruneRequest) (api.Pruned, error) {
	return finish[api.Pruned](post(c, "/v1/prune", q))
}

// messages passes on each message of a stream, and closes it.
func (x exchange) messages(answer api.Answer) error {
	defer x.conn.Close()
	_ = x.conn.SetDeadline(time.Time{})
	for {
		var line api.HistoryLine
		switch err := x.body.Decode(&line); {
		case err != nil:
			return lost(x.conn, err)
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
