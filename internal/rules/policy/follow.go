package policy

import (
	"context"
	"syscall"
	"time"
)

// followEvery is how often Follow looks. A file is read once it has stayed the
// same for that long, so that half a save is not taken for the policy.
const followEvery = 400 * time.Millisecond

// Loaded is a policy that can follow its files.
type Loaded struct {
	Policy
	sources Sources
	stamps  stamps
}

// stamps tell one state of the user's file and the workspace's from another.
type stamps [2]struct {
	inode   uint64
	size    int64
	changed syscall.Timespec
}

func (src Sources) stamps() (now stamps) {
	for i, file := range []string{userFile(), src.workspaceFile()} {
		var st syscall.Stat_t
		if syscall.Stat(file, &st) == nil {
			now[i].inode, now[i].size, now[i].changed = st.Ino, st.Size, st.Ctim
		}
	}
	return now
}

// Follow loads the gate's lists again whenever the user's file or the workspace's has changed, until
// the context ends. Sources.File stays as it was read: it may be a pipe, or in a run's reach.
func (l Loaded) Follow(ctx context.Context, changed func(Policy, error)) {
	l.sources.Writable, l.sources.Reveal = nil, nil // they may have gone since
	ticker := time.NewTicker(followEvery)
	defer ticker.Stop()
	for loaded, last := l.stamps, l.stamps; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := l.sources.stamps()
		if now == last && now != loaded {
			if p, err := l.sources.load(); l.sources.stamps() == now {
				loaded = now
				changed(p, err)
			}
		}
		last = now
	}
}
