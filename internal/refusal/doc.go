// Package refusal words a refusal: what happened, then what to do next. It is
// given the facts, and decides nothing.
package refusal
