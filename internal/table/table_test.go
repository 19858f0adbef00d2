package table

import (
	"strconv"
	"testing"
)

func TestSlotsKeepTheirNumbersThroughATrim(t *testing.T) {
	var s Slots[int]
	for v := 1; v <= 100; v++ {
		s.Add(v)
	}
	for id := uint32(2); id <= 100; id++ {
		if id != 5 {
			s.Remove(id)
		}
	}
	if s.Trim(); len(s.values) != 5 || s.Len() != 2 || s.Get(5) != 5 || s.Get(50) != 0 || s.Get(0) != 0 {
		t.Fatalf("after a trim: %+v", s)
	}
	for v := 200; v < 210; v++ {
		if id := s.Add(v); id == 1 || id == 5 || s.Get(uint64(id)) != v {
			t.Fatalf("%d got the number %d", v, id)
		}
	}
}

func TestAMapKeepsItsEntriesAsItShrinks(t *testing.T) {
	var m Map[int, int]
	for k := 1; k <= 5000; k++ {
		m.Set(k, -k)
	}
	for k := 2; k <= 5000; k++ {
		m.Delete(k, -k)
	}
	if m.Delete(1, 7); m.Len() != 1 || m.Get(1) != -1 || m.peak > 1024 {
		t.Fatalf("%d entries, 1 holds %d, room for %d", m.Len(), m.Get(1), m.peak)
	}
}

func TestFilterMissesNothingAndInventsLittle(t *testing.T) {
	const count = 10_000
	var f Filter
	for i := range count {
		f.Add(strconv.Itoa(i))
	}
	invented := 0
	for i := range count {
		if !f.MayHave(strconv.Itoa(i)) {
			t.Fatalf("%d is missing", i)
		}
		if f.MayHave(strconv.Itoa(count + i)) {
			invented++
		}
	}
	if invented > 10 {
		t.Errorf("%d of %d strings that were never added pass", invented, count)
	}
}
