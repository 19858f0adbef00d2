package table

import (
	"iter"
	"maps"
	"slices"
)

// Slots gives each value a small number, from 1 up, and reuses freed numbers.
type Slots[T comparable] struct {
	values []T
	free   []uint32
}

// Add stores v and returns its number.
func (s *Slots[T]) Add(v T) uint32 {
	if n := len(s.free); n > 0 {
		id := s.free[n-1]
		s.free = s.free[:n-1]
		s.values[id-1] = v
		return id
	}
	s.values = append(s.values, v)
	return uint32(len(s.values))
}

// Get returns the value with that number, or the zero value.
func (s *Slots[T]) Get(id uint64) (v T) {
	if id-1 < uint64(len(s.values)) {
		v = s.values[id-1]
	}
	return v
}

// Remove frees a number.
func (s *Slots[T]) Remove(id uint32) {
	var zero T
	s.values[id-1] = zero
	s.free = append(s.free, id)
}

// Trim gives back the memory of the free numbers at the end.
func (s *Slots[T]) Trim() {
	var zero T
	end := len(s.values)
	for end > 0 && s.values[end-1] == zero {
		end--
	}
	if end < len(s.values)/2 {
		s.values = slices.Clone(s.values[:end])
		s.free = slices.Clone(slices.DeleteFunc(s.free, func(id uint32) bool { return int(id) > end }))
	}
}

// Len returns the number of values.
func (s *Slots[T]) Len() int { return len(s.values) - len(s.free) }

// All yields the values.
func (s *Slots[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		var zero T
		for _, v := range s.values {
			if v != zero && !yield(v) {
				return
			}
		}
	}
}

// Map is a map that gives memory back as it empties, which Go's does not.
type Map[K, V comparable] struct {
	m    map[K]V
	peak int
}

// Get returns the value for k, or the zero value.
func (m *Map[K, V]) Get(k K) V { return m.m[k] }

// Set stores v under k.
func (m *Map[K, V]) Set(k K, v V) {
	if m.m == nil {
		m.m = map[K]V{}
	}
	m.m[k] = v
	m.peak = max(m.peak, len(m.m))
}

// Delete removes k if it holds v.
func (m *Map[K, V]) Delete(k K, v V) {
	if m.m[k] != v {
		return
	}
	delete(m.m, k)
	if m.peak > 1024 && len(m.m) < m.peak/4 {
		smaller := make(map[K]V, len(m.m))
		maps.Copy(smaller, m.m)
		m.m, m.peak = smaller, len(smaller)
	}
}

// Len returns the number of keys.
func (m *Map[K, V]) Len() int { return len(m.m) }

// All yields the keys and values. The map must not change meanwhile.
func (m *Map[K, V]) All() iter.Seq2[K, V] { return maps.All(m.m) }
