package policy

import (
	"fmt"
	"strconv"
)

// Draft bounds what `run --draft --in-memory` keeps in memory.
type Draft struct {
	MaxMiB int `toml:"max_mib" json:"max_mib"`
}

func draftKey() key {
	return key{name: "draft.max_mib", syntax: number,
		word: func(p *Policy) (string, textField) {
			return strconv.Itoa(p.Draft.MaxMiB), (*mebibytes)(&p.Draft.MaxMiB)
		},
		loosens: func(before, after Policy, _ string) string {
			if after.Draft.MaxMiB > before.Draft.MaxMiB {
				return fmt.Sprintf("give a draft more than %d MiB", before.Draft.MaxMiB)
			}
			return ""
		}}
}
