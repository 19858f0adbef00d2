package shown

import (
	"fmt"
	"strings"
	"testing"
)

// BenchmarkMerge shows a window of 1,000 lines of a file in which every tenth has changed.
func BenchmarkMerge(b *testing.B) {
	for _, size := range []int{2_000, 20_000, 200_000} {
		var old, current []string
		for i := range size {
			old = append(old, fmt.Sprintf("line %d\n", i))
			if current = append(current, old[i]); i%10 == 0 {
				current[i] = fmt.Sprintf("row %d\n", i)
			}
		}
		before, after := []byte(strings.Join(old, "")), []byte(strings.Join(current, ""))
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				New(strings.Join(current[:1000], "")).Merge(before, after)
			}
		})
	}
}
