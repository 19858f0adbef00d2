package git

import (
	"maps"
	"os"
	"slices"
	"testing"

	"guardfs/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// variant says which git runs, and as whom.
type variant struct {
	recent bool
	user   string
}

func variants() []variant {
	switch {
	case os.Geteuid() != 0:
		return []variant{{false, "user"}, {true, "user"}}
	case harness.Long():
		return []variant{{false, "root"}, {true, "user"}, {false, "user"}, {true, "root"}}
	}
	return []variant{{false, "root"}, {true, "user"}}
}

// run runs test in a subtest, in a new scene.
func (v variant) run(t *testing.T, l layout, test func(s *scene)) {
	name := "system"
	if v.recent {
		name = "recent"
	}
	t.Run(name, func(t *testing.T) {
		harness.RunAs(t, v.user, func(w *harness.World) {
			if v.recent {
				w.UseRecentGit()
			}
			test(newScene(w, l))
		})
	})
}

// play runs test in an ordinary repository, for each variant.
func play(t *testing.T, test func(s *scene)) { playIn(t, layout{}, test) }

func playIn(t *testing.T, l layout, test func(s *scene)) {
	t.Parallel()
	for _, v := range variants() {
		if v.recent || !l.needsRecentGit {
			v.run(t, l, test)
		}
	}
}

// each runs test for each named case of one rule. The cases take the variants in
// turn, and in the long form each takes them all.
func each[Case any](t *testing.T, cases map[string]Case, test func(s *scene, c Case)) {
	t.Parallel()
	for i, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := variants()
			if !harness.Long() {
				all = all[i%len(all):][:1]
			}
			for _, v := range all {
				v.run(t, layout{}, func(s *scene) { test(s, cases[name]) })
			}
		})
	}
}
