package blame

// entry is a line of the weave or of the base, or of both.
type entry struct {
	*line // nil if the weave lacks it
	// inBase is the base's own text of it, or "".
	inBase string
}

// against lays a base's lines against the weave.
func (w weave) against(base []string) (entries []entry) {
	var likely []int
	isLikely := w.predict(base)
	for i, l := range w {
		if isLikely(l) {
			likely = append(likely, i)
		}
	}
	keys := each(base, key)
	var done pair // in the base and in the weave
	both := func(i, j int) {
		entries = append(entries, entry{w[j], base[i]})
		done = pair{i + 1, j + 1}
	}
	// What the prediction missed is matched as it comes.
	catchUp := func(to pair) {
		from := done
		if from == to {
			return
		}
		matches(keys[from.a:to.a], each(w[from.b:to.b], (*line).key), func(i, j int) { both(from.a+i, from.b+j) }, func(h hunk) {
			for _, text := range base[from.a+h.Start : from.a+h.End] {
				entries = append(entries, entry{inBase: text})
			}
			for _, l := range w[from.b+h.ReplStart : from.b+h.ReplEnd] {
				entries = append(entries, entry{line: l})
			}
		})
	}
	matches(keys, each(likely, func(i int) string { return w[i].key() }), func(i, j int) {
		catchUp(pair{i, likely[j]})
		both(i, likely[j])
	}, func(hunk) {})
	catchUp(pair{len(base), len(w)})
	return entries
}

// predict returns a guess at which lines the base has. A plain diff could take one
// session's closing brace for another's. But the lines that came and went together
// are committed together, and those that the weave has only once tell whether they are.
func (w weave) predict(base []string) func(*line) bool {
	inBase, count := keysOf(base), make(map[string]int, len(w))
	for _, l := range w {
		count[l.key()]++
	}
	votes := map[[2]*step]int{}
	for _, l := range w {
		if fate := [2]*step{l.added, l.removed}; count[l.key()] == 1 && inBase[l.key()] {
			votes[fate]++
		} else if !inBase[l.key()] {
			votes[fate]--
		}
	}
	return func(l *line) bool {
		vote := votes[[2]*step{l.added, l.removed}]
		return inBase[l.key()] && (count[l.key()] == 1 || vote > 0 || l.added.number == 0 && (vote == 0 || l.removed == nil))
	}
}
