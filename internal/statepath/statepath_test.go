package statepath

import "testing"

func TestStoredNamesStayAsReleased(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{History("/s", "/w/x"), "/s/history/56d6412e0016f0257926"},
		{Stage("/s", "/w/x"), "/s/stage/3db916d157aafe49"},
		{Roster("/s", "/w/x"), "/s/drafts/3db916d157aafe49"},
		{Sessions("/s"), "/s/sessions"},
		{Session("/w/x", "a"), "8ab65720fdd462b1e5ba84ae7d3947cd.json"},
		{Key("/w/x", ""), "56d6412e0016f0257926"},
		{Key("/w/x", "a"), "8ab65720fdd462b1e5ba"},
	} {
		if c.got != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
}

func TestNoHomeGivesNoRelativePath(t *testing.T) {
	t.Setenv("HOME", "")
	t.Setenv("XDG_STATE_HOME", "relative")
	if paths := Dir() + Log() + History(Dir(), "/w") + Roster(Dir(), "/w"); paths != "" {
		t.Errorf("got %q", paths)
	}
}
