// Package patch writes diffs in the form that `git apply` reads.
package patch
