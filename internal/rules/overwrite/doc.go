// Package overwrite tells an edit from a replacement by content alone.
//
// [KeepsLittle] judges a writer who has seen no version of the file, and
// [Undoes] one who has seen an older version. Both compare counts of hashed
// lines and words instead of computing a shortest diff, so their time is near
// linear on any bytes. The replay command measures them on real edits.
package overwrite
