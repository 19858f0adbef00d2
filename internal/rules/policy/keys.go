package policy

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"guardfs/gate"
)

const (
	clearAll     = "!*"
	everyProgram = "*"
	maxEntries   = 1000
)

type textField = encoding.TextUnmarshaler

// syntax is how a single word is written in TOML.
type syntax int

const (
	quoted syntax = iota
	boolean
	number
)

// A key is one setting: either a single word or a list.
type key struct {
	name string

	word   func(*Policy) (value string, field textField)
	syntax syntax

	list func(*Policy) *[]string
	kind kind
	// rival is a list that an entry leaves when it joins this one.
	rival func(*Policy) *[]string

	// loosens says how after allows more than before, or returns "". It is nil
	// for a key that a workspace may set freely.
	loosens func(before, after Policy, workspace string) string
}

func keys() []key {
	viewers := func(p *Policy) *[]string { return &p.Gate.Viewers }
	searchers := func(p *Policy) *[]string { return &p.Gate.Searchers }
	return append([]key{
		{name: "gate.mode", loosens: looserGate, word: func(p *Policy) (string, textField) {
			return string(p.Gate.Mode), &p.Gate.Mode
		}},
		{name: "gate.exempt", kind: patterns, list: func(p *Policy) *[]string { return &p.Gate.Exempt }},
		{name: "gate.scratch", kind: patterns, list: func(p *Policy) *[]string { return &p.Gate.Scratch }},
		{name: "gate.always", kind: patterns, list: func(p *Policy) *[]string { return &p.Gate.Always }},
		{name: "gate.reports", kind: patterns, list: func(p *Policy) *[]string { return &p.Gate.Reports }},
		{name: "gate.viewers", kind: programsOrAll, list: viewers, rival: searchers, loosens: moreViewers},
		{name: "gate.searchers", kind: programs, list: searchers, rival: viewers, loosens: fewerSearchers},
		onlyGrows("gate.agents", programs, func(p *Policy) *[]string { return &p.Gate.Agents }),
		onlyShrinks("gate.shells", programs, func(p *Policy) *[]string { return &p.Gate.Shells }),
		onlyGrows("gate.interpreters", programs, func(p *Policy) *[]string { return &p.Gate.Interpreters }),
		{name: "gate.builders", kind: programs, list: func(p *Policy) *[]string { return &p.Gate.Builders }},
		onlyGrows("gate.wrappers", programs, func(p *Policy) *[]string { return &p.Gate.Wrappers }),
		{name: "containment.mode", loosens: widerMode, word: func(p *Policy) (string, textField) {
			return string(p.Containment.Mode), &p.Containment.Mode
		}},
		{name: "containment.writable", kind: dirs, loosens: moreWritable,
			list: func(p *Policy) *[]string { return &p.Containment.Writable }},
		{name: "containment.temp", kind: optionalDirs, loosens: moreTemp,
			list: func(p *Policy) *[]string { return &p.Containment.Temp }},
		onlyGrows("protect.paths", patterns, func(p *Policy) *[]string { return &p.Protect.Paths }),
		onlyShrinks("protect.except", patterns, func(p *Policy) *[]string { return &p.Protect.Except }),
		onlyGrows("protect.hidden", patterns, func(p *Policy) *[]string { return &p.Protect.Hidden }),
		onlyGrows("protect.git_settings", patterns, func(p *Policy) *[]string { return &p.Protect.GitSettings }),
		draftKey(),
	}, append(historyKeys(), sandboxKeys()...)...)
}

func (k key) validate(p *Policy) error {
	if k.word != nil {
		value, field := k.word(p)
		return field.UnmarshalText([]byte(value))
	}
	list := *k.list(p)
	if len(list) > maxEntries {
		return errTooMany()
	}
	for _, entry := range list {
		if err := k.kind.check(entry); err != nil {
			return err
		}
	}
	return nil
}

func errTooMany() error {
	return fmt.Errorf("more than %d entries: shorten the list", maxEntries)
}

// kind is what the entries of a list are.
type kind int

const (
	patterns kind = iota
	programs
	programsOrAll
	dirs
	optionalDirs
	locations
	assignments
	fileKeys
	words
)

func (k kind) isDir() bool { return k == dirs || k == optionalDirs }

// read turns an entry as written into the form that a Policy holds. It returns
// "" for an entry to leave out.
func (k kind) read(text, workspace string) (string, error) {
	if text == "" {
		return "", errors.New("an entry is empty: remove it")
	}
	if k.isDir() {
		return readDir(text, workspace, k == optionalDirs)
	}
	if err := k.check(text); err != nil {
		return "", err
	}
	if (k == programs || k == programsOrAll) && len(text) > gate.MaxProgram {
		text = text[:gate.MaxProgram]
	}
	return text, nil
}

// write is the inverse of read.
func (k kind) write(entry string) (string, error) {
	if !utf8.ValidString(entry) {
		return "", fmt.Errorf("%q is not UTF-8, so TOML cannot hold it: rename it", entry)
	}
	if k.isDir() {
		return strings.ReplaceAll(entry, "$", "$$"), nil
	}
	return entry, nil
}

func (k kind) check(entry string) error {
	switch {
	case k.isDir():
		if !filepath.IsAbs(entry) || filepath.Clean(entry) != entry || strings.ContainsRune(entry, 0) {
			return fmt.Errorf("%q is not a clean absolute path: give one", entry)
		}
	case entry == "" || entry[0] == '!':
		return fmt.Errorf("%q names nothing: remove it", entry)
	case strings.TrimSpace(entry) != entry || strings.ContainsFunc(entry, unicode.IsControl):
		return fmt.Errorf("%q has a control character or a space at one end: remove that", entry)
	case k == patterns:
		return checkPattern(entry)
	case k == locations:
		return checkLocation(entry)
	case k == assignments:
		name, path, _ := strings.Cut(entry, "=")
		if !isVariable(name) || path == "" {
			return fmt.Errorf("%q is not NAME=PATH: give a variable and the cache's usual place", entry)
		}
		return checkLocation(path)
	case k == fileKeys:
		if file, name, _ := strings.Cut(entry, ":"); file == "" || name == "" || strings.Contains(file, "/") {
			return fmt.Errorf("%q is not FILE:KEY: give a state file's name, without its directory, and a JSON key", entry)
		}
	case k == words:
	case k == programsOrAll && entry == everyProgram:
	case strings.ContainsAny(entry, "/*?,"):
		return fmt.Errorf("%q is not a program name: give one name an entry, with no directory or wildcard", entry)
	}
	return nil
}

// nearest returns the name that is most like typed. The last part of a dotted
// name counts alone too, which finds a key that was put in the wrong table.
func nearest(typed string, names []string) string {
	typed = strings.ToLower(typed[:min(len(typed), maxPattern)])
	last := func(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }
	best, least := "", math.MaxInt
	for _, name := range names {
		distance := levenshtein.ComputeDistance(typed, name) + 3*levenshtein.ComputeDistance(last(typed), last(name))
		if distance < least {
			best, least = name, distance
		}
	}
	return best
}
