package main

import (
	"math"
	"slices"
)

// median needs at least one value.
func median[T ~int | ~int64 | ~uint64](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func geometricMean(values []float64) float64 {
	var logs float64
	for _, value := range values {
		logs += math.Log(value)
	}
	return math.Exp(logs / float64(len(values)))
}

// each returns f of every item.
func each[T sample | ~string, V ~int | ~int64 | ~uint64 | ~string](items []T, f func(T) V) []V {
	values := make([]V, len(items))
	for i, item := range items {
		values[i] = f(item)
	}
	return values
}
