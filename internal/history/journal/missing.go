package journal

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"guardfs/internal/api"
)

// The words of a Missing record. Merging reads the reasons back.
const (
	prunedWords  = "pruned"
	damagedWords = "lost from a damaged journal"
	placeWords   = ", at "
	namedPaths   = 2
)

// loss is what a Missing record tells.
type loss struct {
	count
	pruned, damaged bool
	paths           []string
	// merged says that there are more paths, which an earlier marker stood for.
	merged bool
}

// add takes in a dropped record or an earlier marker.
func (l *loss) add(r *Record) {
	l.last = max(l.last, r.ID)
	switch {
	case r.Changes():
		l.changes, l.pruned, l.paths = l.changes+1, true, append(l.paths, r.Path)
	case r.Op == Missing:
		why, _, _ := strings.Cut(r.To, placeWords)
		l.changes, l.merged = l.changes+r.Offset, true
		l.pruned = l.pruned || strings.Contains(why, prunedWords)
		l.damaged = l.damaged || strings.Contains(why, damagedWords)
	}
}

func (l loss) marker(session string) *Record {
	what, verb := fmt.Sprintf("%d changes", l.changes), "were"
	switch l.changes {
	case 0:
		what, verb = "changes", "may have been"
	case 1:
		what, verb = "1 change", "was"
	}
	why := prunedWords
	if l.damaged && l.pruned {
		why += " or " + damagedWords
	} else if l.damaged {
		why = damagedWords
	}
	when := time.Unix(0, int64(l.last)).Format("2006-01-02 15:04")
	return &Record{
		ID: l.last, Op: Missing, Session: session, Offset: l.changes,
		To: fmt.Sprintf("%s up to %s %s %s%s", what, when, verb, why, l.places()),
	}
}

func (l loss) places() string {
	paths := slices.Compact(slices.Sorted(slices.Values(l.paths)))
	if len(paths) == 0 {
		return ""
	}
	var names []string
	for _, path := range paths[:min(len(paths), namedPaths)] {
		names = append(names, api.Path(path).String())
	}
	switch more := len(paths) - len(names); {
	case l.merged:
		names = append(names, "perhaps other paths")
	case more == 1:
		names = append(names, "1 more path")
	case more > 1:
		names = append(names, fmt.Sprintf("%d more paths", more))
	}
	last := len(names) - 1
	if last == 0 {
		return placeWords + names[0]
	}
	return placeWords + strings.Join(names[:last], ", ") + " and " + names[last]
}
