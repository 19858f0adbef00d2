package api

import (
	"testing"
	"time"
)

func TestAnAgeIsAPositiveDurationThatMayHaveDays(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90m": 90 * time.Minute, "7d": 168 * time.Hour, "1d12h": 36 * time.Hour, "0.5d": 12 * time.Hour,
		"": 0, "0": 0, "0d": 0, "7": 0, "d": 0, "-1h": 0, "-1d": 0, "1d-1h": 0, "1h1d": 0, "1e3d": 0, "999999d": 0,
	} {
		var got Age
		if err := got.UnmarshalText([]byte(text)); time.Duration(got) != want || (err != nil) != (want == 0) {
			t.Errorf("%q gives %v, %v", text, time.Duration(got), err)
		}
	}
}
