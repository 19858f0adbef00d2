package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"guardfs/internal/api"
	"guardfs/internal/doctor"
	"guardfs/internal/rules/policy"
)

// say writes one line to stderr.
func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "guardfs: "+inert(fmt.Sprintf(format, args...)))
}

// inert escapes whatever a terminal would act on, and leaves the rest.
func inert(text string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

func printJSON[T api.Status | policy.Packed | api.File | api.Why | pruneReport | []api.Event | []api.Draft | []api.Held | doctor.Report](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// field prints an indented name and its value.
func field(name, format string, args ...any) {
	fmt.Printf("  %-12s %s\n", name, inert(fmt.Sprintf(format, args...)))
}

func since(t time.Time) time.Duration { return time.Since(t).Round(time.Second) }

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
