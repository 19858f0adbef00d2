// Package overwrite tells an edit from a replacement by content alone.
package overwrite
