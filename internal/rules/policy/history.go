package policy

import (
	"fmt"
	"strconv"
)

// History says how much of what sessions replace is kept, and for how long.
type History struct {
	Enabled    bool `toml:"enabled" json:"enabled"`
	MaxMiB     int  `toml:"max_mib" json:"max_mib"`
	MaxFileMiB int  `toml:"max_file_mib" json:"max_file_mib"`
	MaxDays    int  `toml:"max_days" json:"max_days"`
}

const maxDays = 36500

func historyKeys() []key {
	return []key{
		{name: "history.enabled", syntax: boolean,
			word: func(p *Policy) (string, textField) {
				return strconv.FormatBool(p.History.Enabled), (*toggle)(&p.History.Enabled)
			},
			loosens: func(before, after Policy, _ string) string {
				if before.History.Enabled && !after.History.Enabled {
					return "turn history off"
				}
				return ""
			}},
		historyLimit("history.max_mib", func(p *Policy) (string, textField) {
			return strconv.Itoa(p.History.MaxMiB), (*mebibytes)(&p.History.MaxMiB)
		}),
		historyLimit("history.max_file_mib", func(p *Policy) (string, textField) {
			return strconv.Itoa(p.History.MaxFileMiB), (*mebibytes)(&p.History.MaxFileMiB)
		}),
		historyLimit("history.max_days", func(p *Policy) (string, textField) {
			return strconv.Itoa(p.History.MaxDays), (*days)(&p.History.MaxDays)
		}),
	}
}

// historyLimit is a number that the workspace's file may only restate: a lower
// one would lose work, and a higher one take the user's disk.
func historyLimit(name string, word func(*Policy) (string, textField)) key {
	return key{name: name, syntax: number, word: word, loosens: func(before, after Policy, _ string) string {
		was, _ := word(&before)
		if is, _ := word(&after); is != was {
			return "change this limit from " + was
		}
		return ""
	}}
}

type days int

func (d *days) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 0, 32)
	if err != nil || n < 1 || n > maxDays {
		return fmt.Errorf("%.40s is out of range: give from 1 to %d", text, maxDays)
	}
	*d = days(n)
	return nil
}
