package api

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// PruneRequest says what to drop from the history. With neither All nor OlderThan,
// that is what the limits ask for, and all content that is regenerable or large.
type PruneRequest struct {
	OlderThan Age  `json:"older_than,omitempty"`
	All       bool `json:"all,omitempty"`
	DryRun    bool `json:"dry_run,omitempty"`
}

// Pruned is what a pruning did, or with DryRun would do.
type Pruned struct {
	// Freed is the bytes that it gave back, and Bytes what the history takes afterwards.
	Freed int64 `json:"freed"`
	Bytes int64 `json:"bytes"`
	// Changes have left the log. Contents counts those that stay in it without
	// their content.
	Changes  int  `json:"changes"`
	Contents int  `json:"contents"`
	DryRun   bool `json:"dry_run,omitempty"`
}

// Age is a positive length of time. Its text is a Go duration, which may start
// with a number of days: "90m", "7d", "1d12h".
type Age time.Duration

// MarshalText writes a Go duration.
func (a Age) MarshalText() ([]byte, error) { return []byte(time.Duration(a).String()), nil }

// UnmarshalText reads an age.
func (a *Age) UnmarshalText(text []byte) error {
	bad := fmt.Errorf("%.40q is not an age. Give one such as 30m, 12h or 7d", text)
	days, rest, found := strings.Cut(string(text), "d")
	if !found {
		days, rest = "0", days
	} else if rest == "" {
		rest = "0"
	}
	n, err := strconv.ParseFloat(days, 64)
	if err != nil || strings.Trim(days, "0123456789.") != "" {
		return bad
	}
	more, err := time.ParseDuration(rest)
	whole := n * float64(24*time.Hour)
	if total := whole + float64(more); err != nil || more < 0 || total < 1 || total >= math.MaxInt64 {
		return bad
	}
	*a = Age(time.Duration(whole) + more)
	return nil
}
