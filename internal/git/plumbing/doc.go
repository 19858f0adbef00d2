// Package plumbing runs the user's git to merge trees, and to move a branch and its index.
//
// It runs git only for a caller outside any run, with that caller's environment. No hook
// runs, and nothing is checked out, so no filter runs either.
package plumbing
