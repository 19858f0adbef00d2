package policy

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"guardfs/containment"
	"guardfs/gate"
)

// Policy is the effective configuration of one session.
type Policy struct {
	Gate        Gate        `toml:"gate" json:"gate"`
	Containment Containment `toml:"containment" json:"containment"`
	Protect     Protect     `toml:"protect" json:"protect"`
	History     History     `toml:"history" json:"history"`
	Draft       Draft       `toml:"draft" json:"draft"`
	Sandbox     Sandbox     `toml:"sandbox" json:"sandbox"`
	// Preset names the one that Load applied, if any.
	Preset string `toml:"-" json:"-"`
	// RightsKey, in a run's policy, is equal for runs with the same rights and preset.
	RightsKey string `toml:"-" json:"rights_key,omitempty"`
}

// Protect says what stays out of a session's reach inside the workspace.
type Protect struct {
	// Path patterns, for Compile.
	Paths  []string `toml:"paths" json:"paths"`
	Except []string `toml:"except" json:"except"`
	Hidden []string `toml:"hidden" json:"hidden"`
	// GitSettings are globs for the keys, or key=value, that run a program.
	GitSettings []string `toml:"git_settings" json:"git_settings"`
}

// Inside returns the protection of a run that starts inside outer's: both.
func (p Protect) Inside(outer Protect) Protect {
	return Protect{
		Paths:       union(outer.Paths, p.Paths),
		Except:      slices.DeleteFunc(slices.Clone(p.Except), func(e string) bool { return !slices.Contains(outer.Except, e) }),
		Hidden:      union(outer.Hidden, p.Hidden),
		GitSettings: union(outer.GitSettings, p.GitSettings),
	}
}

// Gate says which paths are gated and whose reads count.
type Gate struct {
	Mode gate.Mode `toml:"mode" json:"mode"`

	// Path patterns, for Compile.
	Exempt  []string `toml:"exempt" json:"exempt"`
	Scratch []string `toml:"scratch" json:"scratch"`
	Always  []string `toml:"always" json:"always"`
	Reports []string `toml:"reports" json:"reports"`

	// Program names. Load cuts them to the length of the kernel's comm, and
	// leaves no name in both lists. Viewers may hold "*".
	Viewers      []string `toml:"viewers" json:"viewers"`
	Searchers    []string `toml:"searchers" json:"searchers"`
	Agents       []string `toml:"agents" json:"agents"`
	Shells       []string `toml:"shells" json:"shells"`
	Interpreters []string `toml:"interpreters" json:"interpreters"`
	Builders     []string `toml:"builders" json:"builders"`
	Wrappers     []string `toml:"wrappers" json:"wrappers"`
}

// Containment says where a session may write. After Load its directories are
// absolute and free of symlinks, and they exist.
type Containment struct {
	Mode     containment.Mode `toml:"mode" json:"mode"`
	Writable []string         `toml:"writable" json:"writable"`
	Temp     []string         `toml:"temp" json:"temp"`
	// Limit says why a second workspace is read-only in part. No mode changes that.
	Limit Limit `toml:"-" json:"limit,omitempty"`
}

// Limit is what keeps a run from writing all of a second workspace.
type Limit string

// The limits.
const (
	NotNamed  Limit = "not-named"
	ByOwnFile Limit = "own-file"
)

// WritableRoots returns Writable, plus the temp directories in workspace-write
// mode.
func (p Policy) WritableRoots() []string {
	roots := slices.Clone(p.Containment.Writable)
	if p.Containment.Mode == containment.WorkspaceWrite {
		for _, dir := range p.Containment.Temp {
			roots = with(roots, dir)
		}
	}
	return roots
}

// Validate checks a policy that did not come from Load. It touches no file.
func (p Policy) Validate() error {
	for _, k := range keys() {
		if err := k.validate(&p); err != nil {
			return fmt.Errorf("%s: %w", k.name, err)
		}
	}
	return nil
}

// TOML returns a policy file that gives this policy, whatever layers lie
// beneath it.
func (p Policy) TOML() ([]byte, error) {
	for _, k := range keys() {
		if k.list == nil {
			continue
		}
		list := k.list(&p)
		written := []string{clearAll}
		for _, entry := range *list {
			text, err := k.kind.write(entry)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", k.name, err)
			}
			written = append(written, text)
		}
		*list = written
	}
	var out bytes.Buffer
	out.WriteString("# '!*' drops the entries of earlier layers, so each list here is complete.\n\n")
	err := toml.NewEncoder(&out).SetArraysMultiline(true).Encode(p)
	return out.Bytes(), err
}

// with and without never change the list they are given, so a copy of a Policy
// is a snapshot.
func with(list []string, entry string) []string {
	if slices.Contains(list, entry) {
		return list
	}
	return append(list, entry)
}

func union(list, more []string) []string {
	return slices.Concat(list, slices.DeleteFunc(slices.Clone(more), func(entry string) bool { return slices.Contains(list, entry) }))
}

func without(list []string, entry string) []string {
	if i := slices.Index(list, entry); i >= 0 {
		return slices.Delete(slices.Clone(list), i, i+1)
	}
	return list
}
