package overwrite

import (
	"bytes"
	"slices"
	"sort"
)

// region is the same stretch of a file in three versions.
type region struct {
	seen, current, next []byte
	// below is the line above the region.
	below digest
}

// anchor is a line that may tie the three versions together.
type anchor struct {
	size int32
	// at and times are indexed in the order of a region's fields.
	at, times [3]int32
}

// align cuts three versions at the lines that each has exactly once and in
// the same order, as patience diff does. It returns the regions that differ.
func align(seen, current, next []byte) (regions []region) {
	versions := [3][]byte{seen, current, next}
	var anchors []anchor
	index := map[digest]int32{}
	for v, content := range versions {
		var at int32
		for line := range lines(content) {
			d, size := digestOf(line), int32(len(line))
			i, known := index[d]
			if !known && v == 0 {
				i, known = int32(len(anchors)), true
				index[d], anchors = i, append(anchors, anchor{size: size})
			}
			if known && anchors[i].size == size {
				anchors[i].at[v] = at
				anchors[i].times[v]++
			}
			at += size
		}
	}
	anchors = slices.DeleteFunc(anchors, func(a anchor) bool { return a.times != [3]int32{1, 1, 1} })
	end := anchor{at: [3]int32{int32(len(seen)), int32(len(current)), int32(len(next))}}

	var last anchor
	for _, a := range append(inOrder(inOrder(anchors, 1), 2), end) {
		between := func(v int) []byte { return versions[v][last.at[v]+last.size : a.at[v]] }
		if r := (region{between(0), between(1), between(2), digestOf(seen[last.at[0]:][:last.size])}); !bytes.Equal(r.seen, r.current) || r.rewritten() {
			regions = append(regions, r)
		}
		last = a
	}
	return regions
}

func (r region) rewritten() bool { return !bytes.Equal(r.current, r.next) }

// inOrder returns the longest subsequence of anchors that version v has in the same order.
func inOrder(anchors []anchor, v int) []anchor {
	var ends []int32 // ends[n] is the earliest end of a subsequence of n+1 anchors
	previous := make([]int32, len(anchors))
	for i, a := range anchors {
		n := sort.Search(len(ends), func(n int) bool { return anchors[ends[n]].at[v] > a.at[v] })
		if n == len(ends) {
			ends = append(ends, 0)
		}
		ends[n], previous[i] = int32(i), ends[max(n-1, 0)]
	}
	longest := make([]anchor, len(ends))
	for n := len(ends) - 1; n >= 0; n-- {
		longest[n] = anchors[ends[n]]
		ends[max(n-1, 0)] = previous[ends[n]]
	}
	return longest
}
