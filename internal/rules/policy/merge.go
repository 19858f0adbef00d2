package policy

import (
	"fmt"
	"slices"
	"strings"

	"guardfs/containment"
)

// A merger lays layers over each other.
type merger struct {
	workspace string
	policy    Policy
	// named holds what any layer has put in each list. Taking out such an entry
	// twice is harmless; taking out any other is a mistake.
	named map[string][]string
}

func merge(layers []*layer, workspace string) (Policy, error) {
	m := merger{workspace: workspace, named: map[string][]string{}}
	for _, l := range layers {
		if m.workspace = workspace; l.first != "" && !l.untrusted {
			m.workspace = l.first
		}
		if err := m.apply(l); err != nil {
			return Policy{}, err
		}
	}
	return m.policy, nil
}

func (m *merger) apply(l *layer) error {
	before := m.policy
	for _, s := range l.settings {
		for _, v := range s.values {
			if err := m.set(s.key, v.text); err != nil {
				return l.errorAt(v.offset, fmt.Errorf("%s: %w", s.key.name, err))
			}
		}
		if !l.untrusted || s.key.loosens == nil {
			continue
		}
		if how := s.key.loosens(before, m.policy, m.workspace); how != "" {
			return l.errorAt(s.offset, fmt.Errorf(
				"%s: a workspace's own policy may not %s: move that to your own policy.toml or a --policy file", s.key.name, how))
		}
	}
	return nil
}

func (m *merger) set(k key, text string) error {
	if k.word != nil {
		_, field := k.word(&m.policy)
		return field.UnmarshalText([]byte(text))
	}
	list := k.list(&m.policy)
	if text == clearAll {
		*list = nil
		return nil
	}
	if text, ok := strings.CutPrefix(text, "!"); ok {
		return m.remove(k, text)
	}
	entry, err := k.kind.read(text, m.workspace)
	if err != nil || entry == "" {
		return err
	}
	if *list = with(*list, entry); len(*list) > maxEntries {
		return errTooMany()
	}
	m.named[k.name] = append(m.named[k.name], entry)
	if k.rival != nil {
		rival := k.rival(&m.policy)
		*rival = without(*rival, entry)
	}
	return nil
}

func (m *merger) remove(k key, text string) error {
	entry, err := k.kind.read(text, m.workspace)
	if entry == "" && k.kind.isDir() {
		return nil // a directory that cannot be resolved is in no list
	}
	if err != nil {
		return err
	}
	list, named := k.list(&m.policy), m.named[k.name]
	*list = without(*list, entry)
	switch {
	case slices.Contains(named, entry):
	case k.kind.isDir():
		if i := slices.IndexFunc(*list, func(root string) bool { return containment.Within(root, entry) }); i >= 0 {
			return fmt.Errorf("%q cannot take out part of the root %q: take out that root and list what you need", "!"+text, (*list)[i])
		}
	default:
		return fmt.Errorf("%q takes out an entry that no earlier layer has: did you mean %q?", "!"+text, "!"+nearest(entry, named))
	}
	return nil
}
