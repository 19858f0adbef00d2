package shown

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestLineNumbersAndSpacingDoNotCount(t *testing.T) {
	content := []byte("10 PRINT 1\r\n\n\tif x {\n")
	for _, result := range []string{
		"10 PRINT 1\n\n    if x {", "     1\t10 PRINT 1\n     2\t\n     3\t\tif x {\n", "1: 10 PRINT 1\n2: \n3: if x {", "00001| 10 PRINT 1\n00002|\n00003| if x {",
	} {
		if !New("Output:\n" + result).HasAll(content) {
			t.Errorf("%q is not all of it", result)
		}
	}
	if New("10 PRINT 2\nif x {").HasAll(content) {
		t.Error("another text passed")
	}
}

// A window makes the file known exactly if it covers every change, with the lines on both sides.
func TestMergeAgreesWithTheWindow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 2000 {
		var old []string
		for i := range 40 {
			old = append(old, fmt.Sprintf("old %d;\n", i))
		}
		at, removed, added := 1+random.IntN(34), random.IntN(4), random.IntN(5)
		if removed+added == 0 {
			continue
		}
		var lines []string
		for i := range added {
			lines = append(lines, fmt.Sprintf("new %d;\n", i))
		}
		current := slices.Concat(old[:at], lines, old[at+removed:])
		from := random.IntN(len(current))
		to := from + random.IntN(len(current)-from+1)
		now := []byte(strings.Join(current, ""))
		known := bytes.Equal(New(strings.Join(current[from:to], "")).Merge([]byte(strings.Join(old, "")), now), now)
		want := from <= at && to >= at+added
		if added == 0 {
			want = from < at && to > at
		}
		if known != want {
			t.Fatalf("round %d: %d lines for %d at %d, shown %d to %d: known is %v", round, added, removed, at, from, to, known)
		}
	}
}

func TestSpelledOut(t *testing.T) {
	for command, want := range map[string]bool{
		`printf 'name = "x"\nsize = 1\n' > f`:                      true,
		`python3 -c "open('f','w').write('name = \"x\"\nsize=1')"`: true,
		`sed s/0/1/ f > t`: false,
	} {
		if SpelledOut([]byte("name = \"x\"\nsize = 1\n"), command) != want {
			t.Errorf("%s: want %v", command, want)
		}
	}
}
