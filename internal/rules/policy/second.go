package policy

import (
	"strings"

	"guardfs/containment"
)

// In returns the policy of the same run in a second workspace. That one's file takes
// the place of the first's in the gate's lists, and whatever else either tightens
// holds. Its Containment is what its file leaves writable there.
func (l Loaded) In(workspace string) (second Loaded, err error) {
	src := l.sources
	src.first, src.Workspace, src.Writable, src.Reveal = src.Workspace, workspace, nil, nil
	second.sources, second.stamps = src, src.stamps()
	if second.Policy, err = src.load(); err != nil {
		return second, err
	}
	if second.Gate.Mode.Looser(l.Gate.Mode) {
		second.Gate.Mode = l.Gate.Mode
	}
	second.Protect = second.Protect.Inside(l.Protect)
	second.History.Enabled = second.History.Enabled || l.History.Enabled
	second.Sandbox.SignCommits = second.Sandbox.SignCommits && l.Sandbox.SignCommits
	second.Sandbox.SignTags = second.Sandbox.SignTags && l.Sandbox.SignTags
	return second, nil
}

// ownContainment returns what the workspace's file alone makes of workspace-write.
func ownContainment(layers []*layer, workspace string) Containment {
	m := merger{workspace: workspace, named: map[string][]string{}}
	m.policy.Containment.Mode = containment.WorkspaceWrite
	for _, l := range layers {
		for _, s := range l.settings {
			if !l.untrusted || !strings.HasPrefix(s.key.name, "containment.") {
				continue
			}
			for _, v := range s.values {
				_ = m.set(s.key, v.text) // it has been merged once
			}
		}
	}
	return m.policy.Containment
}
