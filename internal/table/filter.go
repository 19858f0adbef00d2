package table

import "hash/maphash"

const filterBits, filterProbes = 1 << 21, 3

// Filter is a Bloom filter: a set of strings in 256 KiB, which may take a string
// for one of its own. With 10,000 strings that happens to 3 in a million.
type Filter struct {
	seed  maphash.Seed
	words []uint64
}

// Add adds a string.
func (f *Filter) Add(text string) {
	if f.words == nil {
		f.seed, f.words = maphash.MakeSeed(), make([]uint64, filterBits/64)
	}
	for _, bit := range f.bits(text) {
		f.words[bit/64] |= 1 << (bit % 64)
	}
}

// MayHave is false only for a string that was never added.
func (f *Filter) MayHave(text string) bool {
	if f.words == nil {
		return false
	}
	for _, bit := range f.bits(text) {
		if f.words[bit/64]&(1<<(bit%64)) == 0 {
			return false
		}
	}
	return true
}

func (f *Filter) bits(text string) (bits [filterProbes]uint64) {
	sum := maphash.String(f.seed, text)
	for i := range bits {
		bits[i], sum = sum%filterBits, sum/filterBits
	}
	return bits
}
