package policy

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Sandbox says what a run meets outside the workspace. Its paths stay as they
// were written, for Locations to expand, and need not exist.
type Sandbox struct {
	Network     bool `toml:"network" json:"network"`
	RootNesting bool `toml:"root_nesting" json:"root_nesting"`
	SignCommits bool `toml:"sign_commits" json:"sign_commits"`
	SignTags    bool `toml:"sign_tags" json:"sign_tags"`
	CacheMiB    int  `toml:"cache_mib" json:"cache_mib"`
	// CacheDiskMiB bounds the kept caches of all workspaces. With 0, none are kept.
	CacheDiskMiB int `toml:"cache_disk_mib" json:"cache_disk_mib"`

	Hidden      []string `toml:"hidden" json:"hidden"`
	Redacted    []string `toml:"redacted" json:"redacted"`
	SecretWords []string `toml:"secret_words" json:"secret_words"`
	Masked      []string `toml:"masked" json:"masked"`
	Reveal      []string `toml:"reveal" json:"reveal"`
	ReadOnly    []string `toml:"read_only" json:"read_only"`
	Reserved    []string `toml:"reserved" json:"reserved"`
	Held        []string `toml:"held" json:"held"`
	Caches      []string `toml:"caches" json:"caches"`
	// HeldVariables are NAME=PATH: an agent's variable, and the directory of its settings without it.
	HeldVariables []string `toml:"held_variables" json:"held_variables"`
	// CacheVariables are NAME=PATH: a tool's variable, and its cache without it.
	CacheVariables []string `toml:"cache_variables" json:"cache_variables"`
	// CacheIgnoredVariables are globs for the names in which runs that share caches may differ.
	CacheIgnoredVariables []string `toml:"cache_ignored_variables" json:"cache_ignored_variables"`
	StateDirs             []string `toml:"state_dirs" json:"state_dirs"`
	StateFiles            []string `toml:"state_files" json:"state_files"`
	// StateKeys are FILE:KEY: a JSON state file's name, and a key whose changes are held.
	StateKeys []string `toml:"state_keys" json:"state_keys"`
	// Hooks names the agents that load guardfs's hooks in the run.
	Hooks []string `toml:"hooks" json:"hooks"`
}

const maxCacheMiB = 1 << 24

func sandboxKeys() []key {
	return []key{
		onlyOff("sandbox.network", func(p *Policy) *bool { return &p.Sandbox.Network }),
		onlyOff("sandbox.root_nesting", func(p *Policy) *bool { return &p.Sandbox.RootNesting }),
		onlyOff("sandbox.sign_commits", func(p *Policy) *bool { return &p.Sandbox.SignCommits }),
		onlyOff("sandbox.sign_tags", func(p *Policy) *bool { return &p.Sandbox.SignTags }),
		{name: "sandbox.cache_mib", syntax: number, loosens: moreCache, word: func(p *Policy) (string, textField) {
			return strconv.Itoa(p.Sandbox.CacheMiB), (*mebibytes)(&p.Sandbox.CacheMiB)
		}},
		{name: "sandbox.cache_disk_mib", syntax: number, loosens: otherCacheDisk, word: func(p *Policy) (string, textField) {
			return strconv.Itoa(p.Sandbox.CacheDiskMiB), (*mebibytesOrNone)(&p.Sandbox.CacheDiskMiB)
		}},
		onlyGrows("sandbox.hidden", locations, func(p *Policy) *[]string { return &p.Sandbox.Hidden }),
		onlyGrows("sandbox.redacted", locations, func(p *Policy) *[]string { return &p.Sandbox.Redacted }),
		onlyGrows("sandbox.secret_words", words, func(p *Policy) *[]string { return &p.Sandbox.SecretWords }),
		onlyGrows("sandbox.masked", locations, func(p *Policy) *[]string { return &p.Sandbox.Masked }),
		onlyShrinks("sandbox.reveal", locations, func(p *Policy) *[]string { return &p.Sandbox.Reveal }),
		onlyGrows("sandbox.read_only", locations, func(p *Policy) *[]string { return &p.Sandbox.ReadOnly }),
		// An entry here makes guardfs create a file.
		fixed("sandbox.reserved", locations, func(p *Policy) *[]string { return &p.Sandbox.Reserved }),
		fixed("sandbox.held", locations, func(p *Policy) *[]string { return &p.Sandbox.Held }),
		onlyShrinks("sandbox.held_variables", assignments, func(p *Policy) *[]string { return &p.Sandbox.HeldVariables }),
		onlyShrinks("sandbox.caches", locations, func(p *Policy) *[]string { return &p.Sandbox.Caches }),
		onlyShrinks("sandbox.cache_variables", assignments, func(p *Policy) *[]string { return &p.Sandbox.CacheVariables }),
		onlyShrinks("sandbox.cache_ignored_variables", words, func(p *Policy) *[]string { return &p.Sandbox.CacheIgnoredVariables }),
		onlyShrinks("sandbox.state_dirs", locations, func(p *Policy) *[]string { return &p.Sandbox.StateDirs }),
		onlyShrinks("sandbox.state_files", locations, func(p *Policy) *[]string { return &p.Sandbox.StateFiles }),
		onlyGrows("sandbox.state_keys", fileKeys, func(p *Policy) *[]string { return &p.Sandbox.StateKeys }),
		fixed("sandbox.hooks", words, func(p *Policy) *[]string { return &p.Sandbox.Hooks }),
	}
}

type toggle bool

func (t *toggle) UnmarshalText(text []byte) error {
	*t = string(text) == "true"
	return nil
}

type mebibytes int

func (m *mebibytes) UnmarshalText(text []byte) error { return parseMiB(text, 1, (*int)(m)) }

type mebibytesOrNone int

func (m *mebibytesOrNone) UnmarshalText(text []byte) error { return parseMiB(text, 0, (*int)(m)) }

func parseMiB(text []byte, least int64, m *int) error {
	n, err := strconv.ParseInt(string(text), 0, 32)
	if err != nil || n < least || n > maxCacheMiB {
		return fmt.Errorf("%.40s is out of range: give from %d to %d", text, least, maxCacheMiB)
	}
	*m = int(n)
	return nil
}

// NoPreset in Sources.Preset turns off the choice by the command's name.
const NoPreset = "none"

const presetTable = "preset"

// presetKey splits preset.NAME.KEY into the name and the sandbox key.
func presetKey(dotted string) (preset, name string) {
	parts := strings.SplitN(dotted, ".", 3)
	if len(parts) < 3 || parts[0] != presetTable {
		return "", dotted
	}
	return parts[1], "sandbox." + parts[2]
}

func isPreset(table string) bool {
	name, ok := strings.CutPrefix(table, presetTable+".")
	return ok && name != "" && !strings.Contains(name, ".")
}

// choosePreset leaves each layer its general settings, then those of the preset,
// whose name it returns.
func (src Sources) choosePreset(layers []*layer) (applied string, _ error) {
	chosen, names := src.Preset, []string{NoPreset}
	if chosen == "" {
		chosen = src.Command[strings.LastIndexByte(src.Command, '/')+1:]
	}
	for _, l := range layers {
		var general, particular []setting
		for _, s := range l.settings {
			if s.preset == "" {
				general = append(general, s)
				continue
			}
			if l.untrusted {
				return "", l.errorAt(s.offset, errors.New("a workspace's own policy may not change a preset: move that to your own policy.toml or a --policy file"))
			}
			if names = with(names, s.preset); s.preset == chosen && chosen != NoPreset {
				particular, applied = append(particular, s), chosen
			}
		}
		l.settings = append(general, particular...)
	}
	if src.Preset != "" && !slices.Contains(names, src.Preset) {
		return "", fmt.Errorf("unknown preset %.60q: use one of %s", src.Preset, strings.Join(names, ", "))
	}
	return applied, nil
}
