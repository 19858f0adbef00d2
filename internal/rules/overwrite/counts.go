package overwrite

import "iter"

// counts says how often each line, word or phrase occurs.
type counts map[digest]int32

func count(parts iter.Seq[[]byte]) counts {
	c := counts{}
	for part := range parts {
		c[digestOf(part)]++
	}
	return c
}

// take uses up one occurrence, if there is one.
func (c counts) take(d digest) bool {
	found := c[d] > 0
	if found {
		c[d]--
	}
	return found
}

// without yields the parts that c has no occurrence left for, and uses up the rest.
func (c counts) without(parts iter.Seq[[]byte]) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for part := range parts {
			if !c.take(digestOf(part)) && !yield(part) {
				return
			}
		}
	}
}

// linesOnlyIn yields, once, the lines that a has and b lacks, or has fewer of.
func linesOnlyIn(a, b []byte) iter.Seq[[]byte] { return count(lines(b)).without(lines(a)) }

// share is a weighted fraction.
type share struct{ part, whole float64 }

// add counts things of one weight, of which up to some belong to the part.
func (s *share) add(weight float64, things, some int32) {
	s.whole += weight * float64(things)
	s.part += weight * float64(min(things, some))
}

// reaches is false for a share of nothing.
func (s share) reaches(fraction float64) bool { return s.part > 0 && s.part >= fraction*s.whole }
