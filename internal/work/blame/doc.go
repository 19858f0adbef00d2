// Package blame says whose work each uncommitted line of a file is. It does no I/O.
//
// A file's versions are woven into one sequence of every line that it has had,
// each with who added and who removed it (weave.go). The committed content is
// laid against that last (base.go), since commits come and go beneath the work.
// What then differs is work (claims.go):
//
//   - A line is its adder's, and a removal its remover's.
//   - A line that replaces another's work stays that other's. If more than its
//     layout changed, it also has an editor.
//   - A line that git, or the same bytes again, puts back has its old owner,
//     unless it comes from a commit. So has a line that only moves.
package blame
