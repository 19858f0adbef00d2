package held

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/statepath"
)

// Review is what the user has been shown, so that an apply takes nothing that a run has slipped in since.
type Review struct {
	// Asked has what each diff covered.
	Asked []scope `json:"asked"`
	// Shown has the version of each change that was there, by the name of its record.
	Shown map[string]string `json:"shown"`
}

const reviewName = "review.json"

type scope struct {
	Rights string   `json:"rights,omitempty"`
	Path   api.Path `json:"path"`
}

// Sight is a change as a diff shows it. Its Version differs whenever that would.
type Sight struct {
	Layer   *Layer
	Path    api.Path
	Version string
}

func (s scope) covers(c Sight) bool {
	return strings.HasPrefix(c.Layer.Name, s.Rights) && containment.Within(string(s.Path), string(c.Path))
}

func (c Sight) reviewKey() string {
	return path.Join(c.Layer.Name, path.Base(c.Layer.recordFile(string(c.Path))))
}

// Sight has a file's change time too, since a run could aim at a sum.
func (c Change) Sight() Sight {
	content := contentOf(c.Held)
	version := fmt.Sprintf("%o %s %q", c.mode(), content.Sum, string(content.Target))
	if c.Held.IsFile() {
		version += fmt.Sprint(" ", c.Held.Ctime)
	}
	return Sight{c.Layer, c.Path, version}
}

// Missed reports whether a diff has covered the change's path, and showed something else there.
func (r Review) Missed(c Sight) bool {
	return r.Shown[c.reviewKey()] != c.Version && slices.ContainsFunc(r.Asked, func(s scope) bool { return s.covers(c) })
}

func (s *Store) reviewFile() string { return path.Join(s.dir, reviewName) }

// Review reads the review, which need not exist.
func (s *Store) Review() (r Review, _ error) {
	text, err := s.state.ReadFile(s.reviewFile())
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err == nil && json.Unmarshal(text, &r) != nil {
		return Review{Asked: []scope{{Path: "."}}}, nil //nolint:nilerr // All counts as unseen, until the next diff.
	} else if err != nil {
		return r, s.unreadable(s.reviewFile(), err)
	}
	return r, nil
}

// NoteShown adds a diff to the review: what was asked for, and the changes that were found.
func (s *Store) NoteShown(q api.HeldRequest, changes []Sight) error {
	old, err := s.Review()
	if err != nil {
		return err
	}
	r, tops := Review{old.Asked, map[string]string{}}, q.Paths
	if len(tops) == 0 {
		tops = []api.Path{"."}
	}
	for _, top := range tops {
		if asked := (scope{q.Rights, top}); !slices.Contains(r.Asked, asked) {
			r.Asked = append(r.Asked, asked)
		}
	}
	if len(q.Paths) > 0 || q.Rights != "" {
		maps.Copy(r.Shown, old.Shown)
	}
	for _, c := range changes {
		r.Shown[c.reviewKey()] = c.Version
	}
	return s.write(s.reviewFile(), r)
}

// EndReviews forgets what was shown. Call it when nothing is held, in the workspace or of the agents' settings.
func EndReviews(state, workspace string) {
	for _, dir := range []string{statepath.Held(state, workspace), statepath.HeldSettings(state, workspace)} {
		_ = os.Remove(path.Join(dir, reviewName)) // or else the next apply asks for a diff
	}
}
