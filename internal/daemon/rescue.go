package daemon

import (
	"bufio"
	"errors"
	"fmt"
	"os"

	"guardfs/internal/api"
	"guardfs/internal/draft"
	"guardfs/internal/draft/apply"
)

// abandonDrafts is the daemon's last act. Unless the user has given the drafts
// up, each that is in memory stays on the roster, with its patch.
func (d *daemon) abandonDrafts() {
	defer d.roster.Sweep()
	for name, h := range d.holdings() {
		h.turn.Lock() // for good
		if h.site != nil {
			h.site.end("the daemon is exiting", always)
			h.site.server.Close()
		}
		switch log := d.log.WithField("draft", string(name)); {
		case h.draft == nil:
		case !h.inMemory:
			if err := h.draft.Settle(); err != nil {
				log.WithError(err).Warn("a draft may not be on the disk")
			}
		case d.forced.Load():
			d.roster.Strike(name)
			log.Info("discarded")
		default:
			log.WithError(d.rescue(h.draft)).WithField("patch", d.roster.Path(name)).Warn("an unapplied draft is lost")
		}
	}
}

func (d *daemon) rescue(lost *draft.Draft) error {
	file, err := os.OpenFile(d.roster.Path(lost.Name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	self, out := d.ws.Identify(os.Getpid()), bufio.NewWriter(file)
	defer self.Done()
	err = apply.Diff(d.ws, self, lost, nil, func(m api.Message) error {
		// git apply passes over the lines between patches.
		if remark := m.Problem + m.Note; remark != "" {
			fmt.Fprintln(out, "#", remark)
		}
		_, err := out.Write(m.Patch)
		return err
	})
	return errors.Join(err, out.Flush(), file.Close())
}
